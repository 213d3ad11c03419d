#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>
#include <cstdint>

namespace fusescope {

// Every colour of the window. Hues are from Okabe and Ito's set, which colour-blind eyes can tell apart.
struct Theme {
  bool dark = false;
  QColor window, surface, canvas, border, text, faint, accent, edge;
  QColor added, removed, changed;

  // Colours repeat after kCategories.
  static constexpr int kCategories = 8;
  QColor category(std::int64_t index) const;
  // From pale at 0 to strong at 1.
  QColor heat(double fraction) const;
  // The surface with some of the colour mixed in: a background on which `text` stays readable.
  QColor tint(const QColor& colour, double strength = 0.18) const;
  // The colour as it must be to read as text on the surface.
  QColor ink(const QColor& colour) const;
};

const Theme& themeFor(bool dark);
// The one that applyTheme() last gave the application.
const Theme& currentTheme();
void applyTheme(const Theme& theme);

QColor mix(const QColor& from, const QColor& to, double fraction);
QFont codeFont();

// A drawing from resources/icons, in the theme's text colour.
QIcon lineIcon(const QString& name);

}  // namespace fusescope
