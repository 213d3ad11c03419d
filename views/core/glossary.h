#pragma once

#include <QString>

// Short explanations for tooltips. Each is empty if there is nothing to say.
namespace fusescope {

QString glossOpcode(const QString& opcode);
QString glossXlaPass(const QString& pass);
// Of the keyword, opcode, attribute, shape or layout at that column of a line of HLO text.
QString glossHlo(const QString& line, int column);

}  // namespace fusescope
