// The levels of a texture, for every operator that builds or samples them.
//
// Generated levels travel packed in one flat array, because a tensor for each would cost more time
// than the kernels take. Their gradients go to the texture. Levels in a list get their own.
#pragma once

#include <vector>

#include "ops/texture/jobs.hpp"
#include "runtime/memory.hpp"
#include "runtime/operator/checker.hpp"

namespace situ3d {

constexpr std::array<int64_t, 4> level_shape(const std::array<int64_t, 4>& base, int level) {
  return {base[0], mip_extent(base[1], level), mip_extent(base[2], level), base[3]};
}

/// `faces` is the number of maps that make up one texture.
void check_texture(const Checker& check, const View<const float, 4>& texture, int64_t faces = 1,
                   std::string_view name = "texture");

/// That `levels` start at `first` on the way down from a texture of shape `base`.
void check_levels(const Checker& check, std::string_view name, const std::array<int64_t, 4>& base,
                  std::span<const View<const float, 4>> levels, int first = 1);

/// The levels after `texture`, one behind the other, until they fill `packed` or overrun it.
template <class T>
std::vector<View<T, 4>> unpack(const View<const float, 4>& texture, const View<T, 1>& packed) {
  std::vector<View<T, 4>> levels;
  levels.reserve(kMaxTextureLevels);
  for (int64_t used = 0; used < packed.size() && levels.size() < kMaxTextureLevels;) {
    const auto shape = level_shape(texture.shape, static_cast<int>(levels.size()) + 1);
    levels.push_back({packed.data + used, shape, packed.device});
    used += levels.back().size();
  }
  return levels;
}

class MipChain {
 public:
  MipChain(const View<const float, 4>& texture, const View<const float, 1>& packed,
           std::span<const View<const float, 4>> listed);

  /// `name` is that of the texture.
  void check(const Checker& check, Boundary boundary, std::string_view name = "texture") const;

  /// With no lookups yet.
  Sampling sampling(TextureOptions options) const;

 private:
  friend class ChainGradient;

  std::vector<View<const float, 4>> levels_;
  int64_t packed_size_;
};

/// Kernels add to every level or to none, so those that the caller does not want get scratch.
class ChainGradient {
 public:
  ChainGradient(const Context& ctx, const MipChain& chain, const View<float, 4>& grad_texture,
                std::span<const View<float, 4>> grad_listed = {});

  /// Leaves `grad_levels` as they are if no level's gradient is wanted.
  void list_in(std::span<float*> grad_levels) const;
  SamplingBackward of(const Sampling& sampling, const View<const float, 4>& grad_values) const;

  /// Adds the gradients of generated levels to that of the texture.
  template <Target On>
  void fold(const Context& ctx) const {
    if (!folds_) return;
    DownsampleBackwardJob{levels_.back(), std::span(levels_).first(levels_.size() - 1), true}
        .run<On>(ctx);
  }

 private:
  std::vector<View<float, 4>> levels_;
  std::optional<Scratch<float>> unwanted_;
  bool folds_;
};

}  // namespace situ3d
