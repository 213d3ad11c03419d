#include "views/kernels/kernels_view.h"

#include <QLabel>
#include <QSplitter>
#include <QTabWidget>
#include <QToolBar>
#include <QVBoxLayout>
#include <algorithm>

#include "engine/diagram/diagram.h"
#include "engine/hlo/source_location.h"
#include "engine/kernel/kernel_list.h"
#include "engine/pipeline/kernel_code.h"
#include "views/core/code_view.h"
#include "views/core/format.h"
#include "views/core/table.h"
#include "views/graph/module_picture.h"

namespace fusescope {
namespace {

struct Listings {
  std::array<std::shared_ptr<const Document>, 3> documents;
  QString note;  // Shown in place of an empty one.
};

Listings listingsOf(const ViewState& state, InstrId kernel) {
  const absl::StatusOr<KernelCode> generated = generateKernelCode(state.current(), kernel, state.options);
  const KernelCode code = generated.ok() ? *generated : KernelCode{.note = std::string(generated.status().message())};
  return {{std::make_shared<Document>(code.hlo, Syntax::Hlo), std::make_shared<Document>(code.llvmIr, Syntax::LlvmIr),
           std::make_shared<Document>(code.assembly, Syntax::Assembly)},
          qs(code.note)};
}

int selectedRow(const ViewState& state, const ModuleEstimate& kernels) {
  const FusionOwners owners(state.module());
  for (const InstrId id : state.selectedAt(state.step)) {
    const auto found =
        std::ranges::find(kernels.kernels, owners.outermost(state.module(), id), &KernelEstimate::kernel);
    if (found != kernels.kernels.end()) return static_cast<int>(found - kernels.kernels.begin());
  }
  return -1;
}

}  // namespace

KernelsView::KernelsView(Context& context, QWidget* parent)
    : View(context, parent),
      summary_(fillingLabel()),
      table_(new Table),
      tabs_(new QTabWidget),
      listJob_(context),
      selectionJob_(context),
      codeJob_(context) {
  addToolBar()->addWidget(summary_);
  table_->setObjectName("kernels");
  table_->setAccessibleName("Kernels");
  const std::array<QString, 3> titles{"HLO", "LLVM IR", "Assembly"};
  for (std::size_t index = 0; index < code_.size(); ++index) {
    tabs_->addTab(code_[index] = new CodeView, titles[index]);
    code_[index]->setAccessibleName("The kernel's " + titles[index]);
  }
  tabs_->setObjectName("kernelCode");
  auto* splitter = new QSplitter(Qt::Vertical);
  splitter->addWidget(table_);
  splitter->addWidget(tabs_);
  splitter->setSizes({2000, 3000});
  splitter->setChildrenCollapsible(false);
  column()->addWidget(splitter, 1);
  setFocusProxy(table_);
  connect(table_, &Table::picked, this, [this](int row) {
    if (kernels_ != nullptr) this->context().select(kernels_->kernels[row].kernel);
  });
  connect(table_, &Table::opened, this, [this] { Q_EMIT this->context().viewRequested("graph"); });
  codeJob_.onCancelled = [this] {
    shownRow_ = -1;
    showMessage("Cancelled. Pick a kernel to generate its code.");
  };
}

void KernelsView::refresh(Changes changes) {
  if (changes & kStepChanged) {
    list();
  } else if (changes & kSelectionChanged) {
    followSelection();
  }
}

void KernelsView::list() {
  kernels_ = nullptr;
  shownRow_ = -1;
  selectionJob_.stop();
  codeJob_.stop();
  listJob_.start(
      [state = state()](std::stop_token) {
        const absl::StatusOr<Device> device = state.options.device();
        return std::make_shared<const ModuleEstimate>(device.ok() ? estimateModule(state.module(), *device)
                                                                  : ModuleEstimate());
      },
      [this, step = state().trace.steps[state().step]](std::shared_ptr<const ModuleEstimate> kernels) {
        if (step.get() != &state().current()) return;
        kernels_ = std::move(kernels);
        fillTable();
        followSelection();
      });
}

void KernelsView::fillTable() {
  const std::shared_ptr<const Step> step = state().trace.steps[state().step];
  const auto at = [kernels = kernels_](int row) -> const KernelEstimate& { return kernels->kernels[row]; };
  const auto kernel = [step, at](int row) -> const Instruction& { return step->module[at(row).kernel]; };
  const auto operations = [=](int row) { return operationCount(step->module, kernel(row)); };
  const auto share = [at, total = kernels_->total.time.total](int row) {
    return total > 0 ? 100 * at(row).time.total / total : 0;
  };
  std::vector<Column> columns{
      {"Kernel", [=](int row) { return qs(kernel(row).name); }},
      {"Kind", [=](int row) { return operationText(step->module, kernel(row)); }, {}, 13},
      {"Shape", [=](int row) { return shapeText(kernel(row).shape); }},
      {"Ops", [=](int row) { return countText(operations(row)); }, operations, 5},
      {"Est. bytes", [=](int row) { return bytesText(at(row).bytesMoved); },
       [=](int row) { return at(row).bytesMoved; }, 10},
      {"Est. time", [=](int row) { return (at(row).complete ? "" : "≥ ") + secondsText(at(row).time.total); },
       [=](int row) { return at(row).time.total; }, 10},
      {"Share", [=](int row) { return QString::number(share(row), 'f', 1) + '%'; }, share, 7},
      {"Source", [=](int row) { return qs(sourceLine(step->module, kernel(row))); }, {}, 13}};
  table_->setRows(static_cast<int>(kernels_->kernels.size()), std::move(columns));
  table_->setPlaceholder("No instruction of this module does any work.");
  summary_->setText(countText(kernels_->kernels.size(), "kernel") +
                    (state().step == 0 ? " in the input" : " after " + qs(step->pass)) +
                    ". A loop's body counts once.");
  tabs_->setTabText(2, state().options.targetsGpu() ? "PTX" : "Assembly");
}

void KernelsView::followSelection() {
  if (kernels_ == nullptr) return;
  selectionJob_.start([state = state(), kernels = kernels_](std::stop_token) { return selectedRow(state, *kernels); },
                      [this](int row) {
                        if (!isVisible()) return;
                        if (row >= 0 || shownRow_ >= 0) {
                          generate(row >= 0 ? row : shownRow_);
                          return;
                        }
                        const auto& all = kernels_->kernels;
                        const auto slowest = std::ranges::max_element(
                            all, {}, [](const KernelEstimate& each) { return each.time.total; });
                        all.empty() ? showMessage({}) : generate(static_cast<int>(slowest - all.begin()));
                      });
}

void KernelsView::generate(int row) {
  table_->setCurrentRow(row);
  if (std::exchange(shownRow_, row) == row) return;
  const InstrId kernel = kernels_->kernels[row].kernel;
  showMessage("Generating code…");
  codeJob_.start([state = state(), kernel](std::stop_token) { return listingsOf(state, kernel); },
                 [this](const Listings& listings) {
                   for (std::size_t index = 0; index < code_.size(); ++index) {
                     const auto& document = listings.documents[index];
                     document->size() > 0 ? code_[index]->setDocument(document)
                                          : code_[index]->setMessage(listings.note);
                   }
                 });
  codeJob_.announce({"Compiling " + qs(state().module()[kernel].name)});
}

void KernelsView::showMessage(const QString& message) {
  for (CodeView* code : code_) code->setMessage(message);
}

}  // namespace fusescope
