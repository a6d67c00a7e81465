// What `situ3d check` and the program say through environment variables.
#pragma once

namespace situ3d::check {

/// The true value. `getenv` is interposed, and tells the driver of the physical GPU instead.
const char* environment(const char* name);

/// How many GPUs the machine appears to have; 0 if it shows its real ones.
int virtual_gpus();

/// Whether the stand-in of stand_in/ is behind the virtual GPUs, and no real one.
bool is_backed_by_cpu();

/// The value of CUDA_VISIBLE_DEVICES that selects the GPU behind the virtual ones.
const char* physical_gpu();

/// How many of `gpus` a value of CUDA_VISIBLE_DEVICES, or null, leaves visible. As in the driver,
/// a bad entry ends the list, and a repeated one hides all.
int count_visible(const char* selection, int gpus);

/// The virtual GPUs that the present environment leaves visible.
int visible_virtual_gpus();

}  // namespace situ3d::check
