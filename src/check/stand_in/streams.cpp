// Streams and events. Work is done by the time it is enqueued, so there is nothing to wait for.
#include <atomic>
#include <chrono>

#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

using Clock = std::chrono::steady_clock;

struct OwnStream {
  int priority;
};

struct Event {
  std::atomic<Clock::time_point> recorded;
};

constexpr int kNotCapturing = 0;
constexpr int kHighestPriority = -5;

}  // namespace

SITU3D_SUCCEED(cudaStreamSynchronize)
SITU3D_SUCCEED(cudaStreamQuery)
SITU3D_SUCCEED(cudaStreamWaitEvent)
SITU3D_SUCCEED(cudaEventSynchronize)
SITU3D_SUCCEED(cudaEventQuery)
SITU3D_SUCCEED(cudaThreadExchangeStreamCaptureMode)

SITU3D_HOOK Status cudaStreamCreateWithPriority(Stream* stream, unsigned, int priority) {
  return answer(stream, new OwnStream{priority});
}

SITU3D_HOOK Status cudaStreamCreate(Stream* stream) { return answer(stream, new OwnStream{0}); }
SITU3D_HOOK Status cudaStreamCreateWithFlags(Stream* stream) { return cudaStreamCreate(stream); }

SITU3D_HOOK Status cudaStreamDestroy(OwnStream* stream) {
  if (is_default_stream(stream)) return fail(kInvalidValue);
  delete stream;
  return kSuccess;
}

SITU3D_HOOK Status cudaStreamGetPriority(OwnStream* stream, int* priority) {
  return answer(priority, is_default_stream(stream) ? 0 : stream->priority);
}

SITU3D_HOOK Status cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  answer(lowest, 0);
  return answer(highest, kHighestPriority);
}

SITU3D_HOOK Status cudaStreamIsCapturing(Stream, int* state) {
  return answer(state, kNotCapturing);
}

SITU3D_HOOK Status cudaStreamGetCaptureInfo(Stream stream, int* state) {
  return cudaStreamIsCapturing(stream, state);
}

SITU3D_HOOK Status cudaStreamGetCaptureInfo_v2(Stream stream, int* state) {
  return cudaStreamIsCapturing(stream, state);
}

SITU3D_HOOK Status cudaLaunchHostFunc(Stream, void (*function)(void*), void* argument) {
  function(argument);
  return kSuccess;
}

SITU3D_HOOK Status cudaStreamAddCallback(Stream stream, void (*function)(Stream, Status, void*),
                                         void* argument) {
  function(stream, kSuccess, argument);
  return kSuccess;
}

SITU3D_HOOK Status cudaEventCreate(Event** event) { return answer(event, new Event); }
SITU3D_HOOK Status cudaEventCreateWithFlags(Event** event) { return cudaEventCreate(event); }

SITU3D_HOOK Status cudaEventDestroy(Event* event) {
  delete event;
  return kSuccess;
}

SITU3D_HOOK Status cudaEventRecord(Event* event) {
  if (event == nullptr) return fail(kInvalidValue);
  event->recorded = Clock::now();
  return kSuccess;
}

SITU3D_HOOK Status cudaEventRecordWithFlags(Event* event) { return cudaEventRecord(event); }

SITU3D_HOOK Status cudaEventElapsedTime(float* milliseconds, const Event* start, const Event* end) {
  if (start == nullptr || end == nullptr) return fail(kInvalidValue);
  const std::chrono::duration<float, std::milli> elapsed =
      end->recorded.load() - start->recorded.load();
  return answer(milliseconds, elapsed.count());
}

SITU3D_HOOK Status cudaEventElapsedTime_v2(float* milliseconds, const Event* start,
                                           const Event* end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

}  // namespace situ3d::check
