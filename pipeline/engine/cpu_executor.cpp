#include "pipeline/engine/cpu_executor.hpp"

#include <algorithm>

#include "base/trace.hpp"
#include "codec/cpu/codec.hpp"
#include "pipeline/engine/lane.hpp"

namespace venturi::engine {

Step* CpuEngine::acquire() {
  if (free_.empty()) return &steps_.emplace_back();
  Step* step = free_.back();
  free_.pop_back();
  return step;
}

void CpuEngine::submit(Step& step) {
  if (step.work.bytes == 0) return;
  step.begin_ns = now_ns();
  if (step.frame_count > 0) step.work.frame = step.frames[0];
  const codec::Job job{
      step.work, {step.operands, step.operand_count}, {step.factors, step.operand_count}};
  try {
    const trace::Range range(stage_name(job));
    const size_t frame_bytes = codec::cpu::run(job);
    if (step.frame_count > 0) step.frame_bytes = frame_bytes;
  } catch (const codec::FrameError& error) {
    step.fault = error.fault();
  }
  for (u32 i = 1; i < step.frame_count; ++i) {
    std::memcpy(step.frames[i], step.frames[0], step.frame_bytes);
  }
  for (u32 i = 0; i < step.forward_count; ++i) {
    std::memcpy(step.frames[i], step.operands[0].data, step.frame_bytes);
  }
}

namespace {

class CpuExecutor final : public PolledExecutor {
 public:
  CpuExecutor(Connections& fabric, std::shared_ptr<CpuEngine> engine)
      : fabric_(fabric), endpoint_(fabric.endpoint()), engine_(std::move(engine)) {}

  void begin(Batch batch) override {
    call_ = fabric_.begin_call();
    const ProgramBuilder builder(
        {&endpoint_, call_, static_cast<u32>(endpoint_.geometry.ranks), fabric_.is_traced()},
        batch);
    words_ = builder.build();
    const auto& program = *reinterpret_cast<const Program*>(words_.data());
    lanes_.clear();
    for (u32 lane = 0; lane < program.lane_count; ++lane) {
      lanes_.emplace_back(program, lane, endpoint_, CpuEngine::now_ns());
    }
  }

  Progress poll() override {
    bool moved = false;
    for (Lane& lane : lanes_) moved = lane.advance(*engine_) || moved;
    if (!std::ranges::all_of(lanes_, &Lane::done)) return moved ? Progress::some : Progress::none;
    endpoint_.report(call_);
    if (const std::optional<Error> failure = fabric_.failure()) throw Error(*failure);
    return Progress::done;
  }

  void abort() noexcept override {
    endpoint_.fail({.kind = Failure::Kind::aborted, .rank = endpoint_.geometry.rank});
    endpoint_.report(call_);
  }

  [[nodiscard]] Traffic traffic() const override { return fabric_.traffic(); }
  [[nodiscard]] size_t staging_bytes() const override { return fabric_.staging_bytes(); }

 private:
  Connections& fabric_;
  Endpoint endpoint_;
  std::shared_ptr<CpuEngine> engine_;
  std::vector<u64> words_;
  std::vector<Lane> lanes_;
  u64 call_ = 0;
};

}  // namespace

std::unique_ptr<PolledExecutor> make_cpu_executor(Connections& fabric,
                                                  std::shared_ptr<CpuEngine> engine) {
  return std::make_unique<CpuExecutor>(fabric, std::move(engine));
}

}  // namespace venturi::engine
