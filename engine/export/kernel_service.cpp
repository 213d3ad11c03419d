#include "engine/export/kernel_service.h"

#include "engine/export/kernel_callable.h"
#include "engine/hlo/extract.h"
#include "engine/kernel/kernel_list.h"
#include "engine/pipeline/pipeline.h"
#include "engine/worker/protocol.h"

namespace fusescope::worker {
namespace {

absl::StatusOr<Message> serveExport(const Order& order) {
  ASSIGN_OR_RETURN(const Trace trace, order.trace());
  ASSIGN_OR_RETURN(KernelExport made,
                   fusescope::exportKernels(trace.last(), order.options, order.details["processor"]));
  Message answer = {{"notes", made.notes}};
  for (FileContent& file : made.files)
    answer["files"].push_back(Message::array({file.path.string(), std::move(file.bytes)}));
  return answer;
}

absl::StatusOr<Message> serveCallable(const Order& order) {
  ASSIGN_OR_RETURN(const Trace trace, order.trace());
  ASSIGN_OR_RETURN(std::string file, compileCallable(trace.last(), order.options));
  return Message(std::move(file));
}

}  // namespace

absl::StatusOr<KernelExport> exportKernels(const Trace& trace, const Options& options,
                                           const KernelExportRequest& request, const std::stop_token& stop) {
  Trace part = trace;
  if (const Module& module = trace.last().module; request.only != InstrId::None) {
    if (!isKernel(module[request.only])) return badInput(module[request.only].name, " is not a kernel");
    ASSIGN_OR_RETURN(Module alone, extractModule(module, {request.only}));
    part = traceOf(std::move(alone), options);
  }
  ASSIGN_OR_RETURN(const Trace planned, withOwnBuffers(part, options, {stop}));
  ASSIGN_OR_RETURN(const Message answer,
                   Commission(planned.last(), options, stop, true).ask("export", {{"processor", request.processor}}));
  KernelExport made{.notes = answer["notes"]};
  for (const Message& file : answer["files"]) made.files.push_back({file[0].get<std::string>(), file[1]});
  return made;
}

absl::StatusOr<std::string> exportCallable(const Module& input, const Options& options) {
  if (options.targetsGpu()) return badInput("a callable program is for the CPU");
  ASSIGN_OR_RETURN(const Trace fused, runPipeline(withRowMajorResults(input), options));
  ASSIGN_OR_RETURN(const Trace planned, withOwnBuffers(fused, options));
  const absl::StatusOr<Message> answer = Commission(planned.last(), options, {}).ask("callable", {});
  if (absl::IsUnimplemented(answer.status())) return explainRefusal(planned.last().module, options, answer.status());
  RETURN_IF_ERROR(answer);
  return answer->get<std::string>();
}

int serveOneOrder() {
  std::vector<Service> services = codeServices();
  services.insert(services.end(), {runService(), {"export", serveExport}, {"callable", serveCallable}});
  return serve(services);
}

}  // namespace fusescope::worker
