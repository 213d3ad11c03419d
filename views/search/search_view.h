#pragma once

#include <memory>
#include <vector>

#include "views/core/view.h"

namespace fusescope {

class Table;

// What a query finds in the current step, or if nothing, in the last step or the input.
class SearchView : public View {
 public:
  explicit SearchView(Context& context, QWidget* parent = nullptr);
  static QString help();

  void setQuery(const QString& query);
  // Waits for the results if they are on their way.
  void selectNext(int direction);
  QSize sizeHint() const override { return {600, 170}; }

 protected:
  void refresh(Changes changes) override;

 private:
  struct Results {
    int step = 0;
    std::vector<InstrId> ids;
  };

  void startSearch();
  void present(Results results);

  QString query_;
  std::shared_ptr<const Results> results_;
  int awaitedMove_ = 0;
  QLabel* summary_;
  Table* table_;
  Job job_;
};

}  // namespace fusescope
