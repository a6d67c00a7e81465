// From padded 64-bit faces to 32-bit ones, and to the id of each mesh's first face.
#include <algorithm>

#include "ops/fragments/face_batch_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

/// Leaves each mesh's number of faces in `first_faces`.
struct NarrowAndCount : BatchFacesOp {
  /// Padding comes last, so bisection finds where it begins.
  SITU3D_FN int64_t count_of(int64_t mesh) const {
    if (faces.shape[0] == 0) return 0;
    const int64_t* rows = faces.item(std::min(mesh, faces.shape[0] - 1));
    const auto is_padding = [&](int64_t row) {
      return (rows[3 * row] | rows[3 * row + 1] | rows[3 * row + 2]) < 0;
    };
    int64_t high = faces.shape[1];
    if (high == 0 || !is_padding(high - 1)) return high;
    for (int64_t low = 0; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (is_padding(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return high;
  }

  SITU3D_FN void operator()(int64_t index) const {
    if (index < faces.size()) {
      narrowed.data[index] =
          static_cast<int32_t>(std::clamp<int64_t>(faces.data[index], -1, INT32_MAX));
    }
    if (index < first_faces.size()) first_faces.data[index] = static_cast<int32_t>(count_of(index));
  }
};

/// A batch has few meshes beside its faces and pixels, so one thread sums their counts.
struct CountsToStarts {
  static constexpr int kRun = 16;  // Loads that share one wait.

  View<int32_t, 1> values;

  SITU3D_FN void operator()(int64_t) const {
    uint32_t total = 0;
    for (int64_t first = 0; first < values.size(); first += kRun) {
      const auto counts = make_vec<kRun>(
          [&](int i) { return first + i < values.size() ? values.data[first + i] : 0; });
      SITU3D_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (first + i < values.size()) values.data[first + i] = static_cast<int32_t>(total);
        total += counts[i];
      }
    }
  }
};

}  // namespace

template <>
void BatchFacesOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "batch_faces", std::max(faces.size(), first_faces.size()),
                 NarrowAndCount{*this});
  if (first_faces.size() > 0) for_each_index(ctx, "batch_faces", 1, CountsToStarts{first_faces});
}

}  // namespace situ3d
