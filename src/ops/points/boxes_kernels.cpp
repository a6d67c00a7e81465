// Points in oriented boxes.
#include <cmath>

#include "ops/points/boxes_op.hpp"
#include "runtime/group.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

enum Field { kX, kY, kZ, kHalfLength, kHalfWidth, kHalfHeight, kCosine, kSine, kFields };

/// 32 boxes, field by field. A slot past the last box is NaN, and holds no point.
struct BoxGroup {
  float fields[kFields][kGroup];
};

struct PrepareBoxes : PointsInBoxesOp {
  BoxGroup* groups;
  int64_t groups_per_cloud;

  SITU3D_FN void operator()(int64_t index) const {
    const int64_t cloud = index / (groups_per_cloud * kGroup);
    const int64_t number = index % (groups_per_cloud * kGroup);
    const auto box = make_vec<7>([&](int i) {
      return number < boxes.shape[1] ? boxes.item(cloud)[7 * number + i]
                                     : std::numeric_limits<float>::quiet_NaN();
    });
    // In double, the back ends' sines differ too little to round to different floats.
    const double yaw = box[6];
    const Vec<float, kFields> fields = {box[0],
                                        box[1],
                                        box[2],
                                        box[3] / 2,
                                        box[4] / 2,
                                        box[5] / 2,
                                        static_cast<float>(cos(yaw)),
                                        static_cast<float>(sin(yaw))};
    SITU3D_UNROLL
    for (int i = 0; i < kFields; ++i) groups[index / kGroup].fields[i][index % kGroup] = fields[i];
  }
};

struct TestPoints : PointsInBoxesOp {
  Batch batch;
  const BoxGroup* groups;
  int64_t groups_per_cloud;

  SITU3D_FN uint32_t holders(const BoxGroup& group, const float* point) const {
    const auto box = make_vec<kFields>([&](int i) { return load_wide(group.fields[i]); });
    return ballot(wide([&](int part) -> Mask {
      const Float x = point[0] - box[kX][part];
      const Float y = point[1] - box[kY][part];
      return abs(point[2] - box[kZ][part]) <= box[kHalfHeight][part] &&
             abs(x * box[kCosine][part] + y * box[kSine][part]) < box[kHalfLength][part] &&
             abs(y * box[kCosine][part] - x * box[kSine][part]) < box[kHalfWidth][part];
    }));
  }

  SITU3D_FN void operator()(int64_t index) const {
    const int64_t cloud = index / batch.capacity;
    const int64_t count = boxes.shape[1];
    const bool valid = batch.takes_part(cloud, index % batch.capacity);
    int32_t first = -1;
    for (int64_t g = 0; g < groups_per_cloud && (inside.data != nullptr || first < 0); ++g) {
      check_interrupt_every<1024>(g);
      const uint32_t bits =
          valid ? holders(groups[cloud * groups_per_cloud + g], batch.points + 3 * index) : 0;
      if (first < 0 && bits != 0) first = static_cast<int32_t>(g * kGroup + lowest_slot(bits));
      if (inside.data == nullptr) continue;
      for_each_slot([&](int slot) {
        if (g * kGroup + slot < count)
          inside.data[index * count + g * kGroup + slot] = bits >> slot & 1;
      });
    }
    if (first_box.data != nullptr && is_leader()) first_box.data[index] = first;
  }
};

}  // namespace

template <>
void PointsInBoxesOp::forward<kTarget>(const Context& ctx) const {
  const Batch batch = batch_of(points, lengths.data);
  const int64_t per_cloud = ceil_div(boxes.shape[1], kGroup);
  const Scratch<BoxGroup> groups(ctx, batch.clouds * per_cloud);
  for_each_index(ctx, "points_in_boxes.prepare", batch.clouds * per_cloud * kGroup,
                 PrepareBoxes{*this, groups.data(), per_cloud});
  for_each_group(ctx, "points_in_boxes", batch.size(),
                 TestPoints{*this, batch, groups.data(), per_cloud});
}

}  // namespace situ3d
