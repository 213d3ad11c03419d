#include "views/core/format.h"

#include "engine/trace/trace.h"

namespace fusescope {

QString countText(std::int64_t count, const QString& noun) { return qs(formatCount(count, noun.toStdString())); }

QString passTitle(const Step& step) {
  if (step.dump == nullptr) return qs(step.pass);
  return "XLA's " + (step.pass == "final" ? "last pass" : qs(step.pass));
}

QString shortened(const QString& text, int length) {
  return text.size() <= length ? text : text.left(length - 1) + "…";
}

QString plainToolTip(const QString& text) {
  if (text.isEmpty()) return {};
  const bool wraps = text.size() > 80 * (text.count('\n') + 1);
  return QString("<p style='white-space:%1'>%2</p>")
      .arg(wraps ? "pre-wrap" : "pre", shortened(text, 2000).toHtmlEscaped());
}

}  // namespace fusescope
