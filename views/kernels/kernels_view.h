#pragma once

#include <array>
#include <memory>

#include "engine/kernel/time_model.h"
#include "views/core/view.h"

class QTabWidget;

namespace fusescope {

class CodeView;
class Table;

// The kernels of the current step with their estimates, and the HLO, LLVM IR and assembly of one of them.
class KernelsView : public View {
 public:
  explicit KernelsView(Context& context, QWidget* parent = nullptr);

 protected:
  void refresh(Changes changes) override;

 private:
  void list();
  void fillTable();
  void followSelection();
  void generate(int row);
  void showMessage(const QString& message);

  std::shared_ptr<const ModuleEstimate> kernels_;  // Null while they are being listed.
  int shownRow_ = -1;
  QLabel* summary_;
  Table* table_;
  QTabWidget* tabs_;
  std::array<CodeView*, 3> code_{};  // HLO, LLVM IR, assembly.
  Job listJob_, selectionJob_, codeJob_;
};

}  // namespace fusescope
