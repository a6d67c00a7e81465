// The mip chain of a C++ caller, as the `texture` and `mipmaps` of a definition.
#pragma once

#include <list>

#include "runtime/operator/operator.hpp"
#include "situ3d/texture.hpp"

namespace situ3d {

class GivenLevels {
 public:
  GivenLevels(const Checker& check, Boundary boundary, std::span<const View<const float, 4>> levels,
              std::span<const View<float, 4>> gradients = {})
      : levels_(levels), gradients_(gradients) {
    check.that(!levels.empty(), "`levels` must start with the texture, got none");
    check.that(gradients.empty() || gradients.size() == levels.size(),
               "`gradients.levels` must have 0 or ", levels.size(), " levels, got ",
               gradients.size());
    if (boundary != Boundary::cube) return;
    for (Value* list : {&levels_, &gradients_}) {
      for (Value& level : list->items) {
        const int64_t maps = level.shape[0];
        check.that(maps % 6 == 0, "`texture` must have six faces in each cube map, got ", maps);
        level.shape = cube_shapes_.emplace_back(
            std::array{maps / 6, int64_t{6}, level.shape[1], level.shape[2], level.shape[3]});
      }
    }
  }

  Given texture() const { return {first(levels_), first(gradients_)}; }
  Given mipmaps() const { return {others(levels_), others(gradients_)}; }

 private:
  static Value first(const Value& list) { return list.present ? list.items[0] : Value(); }

  static Value others(Value list) {
    if (list.items.size() < 2) return {};
    list.items.erase(list.items.begin());
    return list;
  }

  Value levels_;
  Value gradients_;
  std::list<std::array<int64_t, 5>> cube_shapes_;
};

}  // namespace situ3d
