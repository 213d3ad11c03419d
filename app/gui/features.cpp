#include "app/gui/features.h"

#include <QDockWidget>
#include <QLineEdit>
#include <QMenu>
#include <QToolBar>

#include "app/gui/main_window.h"
#include "app/gui/what_if.h"
#include "views/buffers/buffers_view.h"
#include "views/buffers/storage_colours.h"
#include "views/core/theme.h"
#include "views/cores/cores_view.h"
#include "views/graph/graph_view.h"
#include "views/kernels/kernel_colours.h"
#include "views/kernels/kernels_view.h"
#include "views/layers/graph_tab.h"
#include "views/missed/missed_view.h"
#include "views/overview/overview_view.h"
#include "views/search/search_view.h"
#include "views/shared_memory/shared_memory_view.h"
#include "views/source/source_view.h"
#include "views/text/text_view.h"
#include "views/timeline/timeline.h"

namespace fusescope {
namespace {

using Menu = MainWindow::Menu;

void addOverview(MainWindow& window) {
  Session* session = &window.session();
  auto* overview = new OverviewView(*session);
  window.addView("overview", "Overview", overview, {"Where do the time and the memory go?", true});
  // A session, or --view, may go on to show another.
  const auto isFresh = std::make_shared<bool>(false);
  QObject::connect(session, &Session::restarted, overview, [&window, session, isFresh](bool atBookmark) {
    *isFresh = !atBookmark;
    if (*isFresh && OverviewView::suits(session->state())) window.showView("overview");
  });
  QObject::connect(session, &Session::arrived, overview, [&window, session, overview, isFresh] {
    // The times that a session holds show only now.
    const bool hasSavedTimes = session->state().profile && session->workspace().session() != nullptr;
    if (std::exchange(*isFresh, false) && (overview->isVisibleTo(&window) || hasSavedTimes))
      window.chooseView("overview");
  });
}

void addGraphCommands(MainWindow& window) {
  for (QAction* command : window.graph().commands()) {
    if (command == nullptr) {
      window.menu(Menu::Graph).addSeparator();
    } else {
      window.menu(Menu::Graph).addAction(command);
    }
  }
  window.needsModule(window.menu(Menu::Graph).menuAction());
}

void addNavigation(MainWindow& window) {
  Session* session = &window.session();
  Timeline* timeline = &window.timeline();
  QAction* back = window.addCommand(Menu::Go, "&Back", Qt::ALT | Qt::Key_Left, [=] { session->goBack(); });
  QAction* forward = window.addCommand(Menu::Go, "&Forward", Qt::ALT | Qt::Key_Right, [=] { session->goForward(); });
  back->setIcon(lineIcon("back"));
  forward->setIcon(lineIcon("forward"));
  for (QAction* action : {back, forward}) {
    action->setPriority(QAction::LowPriority);
    window.toolBar().addAction(action);
  }
  const auto enable = [=] {
    back->setEnabled(session->canGoBack());
    forward->setEnabled(session->canGoForward());
  };
  QObject::connect(session, &Context::changed, &window, enable);
  QObject::connect(session, &Session::opened, &window, enable);

  window.menu(Menu::Go).addSeparator();
  window.addCommand(Menu::Go, "&Next Step", Qt::Key_BracketRight, [=] { timeline->step(1); });
  window.addCommand(Menu::Go, "&Previous Step", Qt::Key_BracketLeft, [=] { timeline->step(-1); });
  window.addCommand(Menu::Go, "Next Pass That &Changed Something", Qt::CTRL | Qt::Key_BracketRight,
                    [=] { timeline->stepToChange(1); });
  window.addCommand(Menu::Go, "Previous Pass That C&hanged Something", Qt::CTRL | Qt::Key_BracketLeft,
                    [=] { timeline->stepToChange(-1); });
  window.addCommand(Menu::Go, "&Input", Qt::CTRL | Qt::Key_Home, [=] { session->setStep(0); });
  window.addCommand(Menu::Go, "L&ast Pass", Qt::CTRL | Qt::Key_End,
                    [=] { session->setStep(session->state().trace.size() - 1); });
  window.menu(Menu::Go).addSeparator();
  window.addCommand(Menu::Go, "Fold or Unfold the Pass's &Decisions", Qt::Key_D, [=] { timeline->toggleDecisions(); });
  window.menu(Menu::Go).addAction(timeline->playAction());
  window.needsModule(timeline->playAction());
  window.addCommand(Menu::Edit, "Select &Nothing", Qt::Key_Escape, [=] { session->select(Selection()); });
}

void addMissedFusions(MainWindow& window) {
  QAction* toggle = window
                        .addDock("missed", "Missed fusions", new MissedView(window.session()), Qt::BottomDockWidgetArea,
                                 Qt::CTRL | Qt::Key_M)
                        ->toggleViewAction();
  toggle->setIcon(lineIcon("missed"));
  toggle->setToolTip("Fusions that did not happen, the costliest first (Ctrl+M)");
  window.toolBar().addAction(toggle);
}

void addSearch(MainWindow& window) {
  auto* box = new QLineEdit;
  auto* results = new SearchView(window.session());
  box->setObjectName("searchBox");
  box->setAccessibleName("Search");
  box->setPlaceholderText("Search (Ctrl+F)");
  box->setToolTip(SearchView::help());
  box->setClearButtonEnabled(true);
  box->setMaximumWidth(34 * box->fontMetrics().horizontalAdvance('0'));
  box->addAction(lineIcon("search"), QLineEdit::LeadingPosition);
  auto* gap = new QWidget;
  gap->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  window.toolBar().addWidget(gap);
  window.needsModule(window.toolBar().addWidget(box));
  QDockWidget* dock = window.addDock("search", "Search results", results, Qt::BottomDockWidgetArea);
  QObject::connect(box, &QLineEdit::textChanged, results, [&window, results, dock](const QString& query) {
    query.isEmpty() ? dock->hide() : void(window.showView("search"));
    results->setQuery(query);
  });
  const auto next = [&window, results](int direction) {
    window.showView("search");
    results->selectNext(direction);
  };
  QObject::connect(box, &QLineEdit::returnPressed, results, [=] { next(1); });
  window.menu(Menu::Edit).addSeparator();
  window.addCommand(Menu::Edit, "&Find", QKeySequence::Find, [box] {
    box->setFocus();
    box->selectAll();
  });
  window.addCommand(Menu::Edit, "Find Ne&xt", Qt::Key_F3, [=] { next(1); });
  window.addCommand(Menu::Edit, "Find Pre&vious", Qt::SHIFT | Qt::Key_F3, [=] { next(-1); });
}

}  // namespace

void showInstructions(MainWindow& window) {
  dynamic_cast<GraphTab*>(window.findChild<QWidget*>("graph"))->toggle().setChecked(false);
}

// Tabs, menu entries and tool buttons appear in the order of these lines. The tabs go from where the cost is, through
// what the compiler did, to what else it could do.
void addFeatures(MainWindow& window) {
  Session& session = window.session();
  const auto onGpu = [](const ViewState& state) { return state.options.targetsGpu(); };
  addOverview(window);
  addAdvice(window);
  window.addView("source", "Source", new SourceView(session), {"What does each of my lines cost?", true});
  window.addView("graph", "Graph", new GraphTab(session, window.graph()), {"What did each pass do, and why?"});
  window.addView("kernels", "Kernels", new KernelsView(session), {"What runs, and with what code?", true});
  window.addView("buffers", "Buffers", new BuffersView(session), {"What is stored or copied, and why?"});
  window.addView("shared-memory", "Shared memory", new SharedMemoryView(session),
                 {"Which kernels meet the GPU's limits?", true, onGpu});
  window.addView("cores", "Cores", new CoresView(session),
                 {"How is each kernel cut into tasks?", false, std::not_fn(onGpu)});
  window.addView("text", "Text", new TextView(session), {"What is the HLO after this pass?"});
  window.graph().addColourScheme(sharedMemoryScheme());
  window.graph().addColourScheme(measuredTimeScheme(MeasuredTimes::of(session)));
  window.graph().addColourScheme(storageScheme());

  addFileCommands(window);
  addNavigation(window);
  addPipelineControls(window);
  addSourceControls(window);
  addRunPanel(window);
  addMissedFusions(window);
  addWhatIf(window);

  addExportCommands(window);
  addGraphCommands(window);
  addSearch(window);
  addStatusLine(window);
  addPreferences(window);
  addHelp(window);
  window.menu(Menu::File).addSeparator();
  window.addCommand(
      Menu::File, "&Quit", Qt::CTRL | Qt::Key_Q, [&window] { window.close(); }, MainWindow::Needs::Nothing);
}

}  // namespace fusescope
