#include "app/gui/child_layouter.h"

#include <QCache>
#include <memory>
#include <mutex>

namespace fusescope {
namespace {

constexpr qsizetype kCachedBytes = 32 << 20;
constexpr std::size_t kLongestComplaint = 300;

class LayoutCache {
 public:
  std::string find(const std::string& request) {
    const std::scoped_lock lock(mutex_);
    const std::string* answer = answers_[request];
    return answer == nullptr ? std::string() : *answer;
  }

  void insert(const std::string& request, const std::string& answer) {
    const std::scoped_lock lock(mutex_);
    answers_.insert(request, new std::string(answer), std::ssize(request) + std::ssize(answer));
  }

 private:
  std::mutex mutex_;
  QCache<std::string, std::string> answers_{kCachedBytes};
};

}  // namespace

Layouter childLayouter(const std::string& program, std::chrono::milliseconds timeLimit) {
  return [program, timeLimit, cache = std::make_shared<LayoutCache>()](const LayoutRequest& request,
                                                                       std::stop_token stop) -> absl::StatusOr<Layout> {
    const std::string question = encode(request);
    if (const std::string known = cache->find(question); !known.empty()) return decodeLayout(known, request);
    ASSIGN_OR_RETURN(const ChildResult child, runChild({{program}, question, timeLimit, stop}));
    if (child.exitCode != 0)
      return absl::InternalError(absl::StrCat(program, " failed: ", child.errors.substr(0, kLongestComplaint)));
    ASSIGN_OR_RETURN(Layout layout, decodeLayout(child.output, request));
    cache->insert(question, child.output);
    return layout;
  };
}

}  // namespace fusescope
