// What the Python half of the checker calls through ctypes, and what the stand-in calls.
#include "check/exports.hpp"

#include "check/devices.hpp"
#include "check/events.hpp"
#include "check/launch.hpp"
#include "check/libraries.hpp"

namespace situ3d::check {

SITU3D_HOOK void situ3d_check_set_listener(Listener listener, Scheduler scheduler) {
  set_listener(listener, scheduler);
}
SITU3D_HOOK uint64_t situ3d_check_launch_count() { return launch_count(); }
SITU3D_HOOK void situ3d_check_set_stream_query(StreamQuery query) { set_stream_query(query); }
SITU3D_HOOK int situ3d_check_device_count() { return device_count(); }
SITU3D_HOOK int situ3d_check_current_device() { return current_device(); }
SITU3D_HOOK int situ3d_check_has_context(int device) { return has_context(device) ? 1 : 0; }

SITU3D_HOOK void situ3d_check_select_device(int device) {
  set_current_device(device);
  open_context(device);
}

void situ3d_check_launch(Function kernel, Stream stream, void** arguments) {
  check_launch(kernel, stream, arguments, nullptr);
}

void situ3d_check_refuse(const char* what) {
  const std::string library = calling_library();
  if (heeds_errors(library)) return;
  report(event("refusal").text("what", what).text("library", file_name(library)));
}

void situ3d_check_note_own_runtime() {
  const std::string library = calling_library();
  if (!heeds_errors(library)) report(event("own_runtime").text("library", file_name(library)));
}

}  // namespace situ3d::check
