// Splatting on the CPU: threads take rows.
#include "ops/flow/gather.hpp"
#include "ops/flow/pull.hpp"

namespace situ3d {
namespace {

/// Calls `body` with the first pixel of each row.
template <class Body>
void for_each_row(const Context& ctx, const FlowField& flow, const Body& body) {
  parallel_for(ctx, int64_t{flow.images} * flow.height, ceil_div(4096, flow.width),
               [&](int64_t begin, int64_t end) {
                 for (auto row = static_cast<int32_t>(begin); row < end; ++row) {
                   body(Pixel{row / flow.height, row % flow.height, 0});
                 }
               });
}

template <class Gather>
__attribute__((flatten)) void gather_row(const Gather& gather, Pixel target) {
  for (int32_t chunk = 0; chunk < gather.chunks; ++chunk) {
    check_interrupt_every<16>(chunk);
    for (target.x = 0; target.x < gather.flow.width; ++target.x) {
      const Arrivals arrivals(gather.bins, target);
      // One long sum of floats would stop growing.
      const auto part = [&](int32_t begin) {
        const int32_t end = std::min(begin + Gather::kCrowd, arrivals.count());
        return gather.blend(target, chunk, arrivals, begin, end, 1);
      };
      auto blend = part(0);
      for (int32_t next = Gather::kCrowd; next < arrivals.count(); next += Gather::kCrowd) {
        check_interrupt_every<256>(next / Gather::kCrowd);
        gather.merge(blend, part(next));
      }
      gather.finish(target, chunk, arrivals, blend);
    }
  }
}

template <class Pull>
__attribute__((flatten)) void pull_row(const PullJob& job, Pixel from) {
  for (; from.x < job.flow.width; ++from.x) {
    check_interrupt_every<1 << 12>(from.x);
    const Pull pull(job, from);
    pull.finish(pull.channels(0, 1));
  }
}

}  // namespace

template <>
void SplatJob::run<kTarget>(const Context& ctx) const {
  const OwnedBins bins(ctx, flow, metric);
  with_gather(*this, *bins, [&](const auto& gather) {
    for_each_row(ctx, flow, [&](Pixel first) { gather_row(gather, first); });
  });
}

template <>
void PullJob::run<kTarget>(const Context& ctx) const {
  with_storage(layout, [&]<class T>(T, auto width) {
    for_each_row(ctx, flow, [&](Pixel first) { pull_row<Pull<T, width()>>(*this, first); });
  });
}

}  // namespace situ3d
