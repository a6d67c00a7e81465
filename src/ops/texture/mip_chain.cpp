#include "ops/texture/mip_chain.hpp"

#include <algorithm>
#include <utility>

namespace situ3d {
namespace {

/// Keeps texel indices and cell keys within 32 bits.
constexpr int64_t kMaxTexelsPerMap = int64_t{1} << 30;

int64_t faces_of(Boundary boundary) { return boundary == Boundary::cube ? 6 : 1; }

}  // namespace

void check_texture(const Checker& check, const View<const float, 4>& texture, int64_t faces,
                   std::string_view name) {
  const auto [maps, height, width, channels] = texture.shape;
  check.that(height > 0 && width > 0, "`", name, "` must have at least one texel, got ", height,
             " x ", width);
  check.at_most(name, std::max(height, width), "texels a side", kMaxTextureSide);
  check.at_most(name, faces * height * width, "texels in a map", kMaxTexelsPerMap);
}

void check_levels(const Checker& check, std::string_view name, const std::array<int64_t, 4>& base,
                  std::span<const View<const float, 4>> levels, int first) {
  check.at_most(name, std::ssize(levels), "levels", kMaxTextureLevels - 1);
  for (int level = first; const View<const float, 4>& found : levels) {
    const auto wanted = level_shape(base, level++);
    check.that(found.shape == wanted, "`", name, "` must have a level of shape ", wanted, ", got ",
               found.shape);
  }
}

MipChain::MipChain(const View<const float, 4>& texture, const View<const float, 1>& packed,
                   std::span<const View<const float, 4>> listed)
    : levels_(unpack(texture, packed)), packed_size_(packed.size()) {
  levels_.insert(levels_.begin(), texture);
  levels_.insert(levels_.end(), listed.begin(), listed.end());
}

void MipChain::check(const Checker& check, Boundary boundary, std::string_view name) const {
  check_texture(check, levels_[0], faces_of(boundary), name);
  const auto coarser = std::span(levels_).subspan(1);
  int64_t size = 0;
  for (const View<const float, 4>& level : coarser) size += level.size();
  check.that(packed_size_ == 0 || packed_size_ == size,
             "`mipmaps` were built for another `texture`");
  check_levels(check, "mipmaps", levels_[0].shape, coarser);
}

Sampling MipChain::sampling(TextureOptions options) const {
  const int64_t faces = faces_of(options.boundary);
  const auto [maps, height, width, channels] = levels_[0].shape;
  Sampling sampling = {};
  uint32_t cells = 0;
  for (int index = 0; const View<const float, 4>& level : levels_) {
    sampling.levels[index] = level.data;
    // Keys start at the lowest integer, because a whole chain can have over 2^31 cells.
    sampling.first_cells[index++] = static_cast<int32_t>(cells + (uint32_t{1} << 31));
    cells += faces * (level.shape[1] + 2) * (level.shape[2] + 2);
  }
  sampling.level_count = static_cast<int32_t>(levels_.size());
  sampling.height = static_cast<int32_t>(height);
  sampling.width = static_cast<int32_t>(width);
  sampling.channels = static_cast<int32_t>(channels);
  sampling.maps = maps;
  sampling.map_per_image = maps > faces;
  sampling.filter = options.filter;
  sampling.boundary = options.boundary;
  return sampling;
}

ChainGradient::ChainGradient(const Context& ctx, const MipChain& chain,
                             const View<float, 4>& grad_texture,
                             std::span<const View<float, 4>> grad_listed)
    : folds_(grad_texture.size() > 0 && chain.packed_size_ > 0) {
  const auto is_wanted = [](const View<float, 4>& level) { return level.size() > 0; };
  if (!is_wanted(grad_texture) && std::ranges::none_of(grad_listed, is_wanted)) return;
  int64_t unwanted = 0;
  levels_.reserve(chain.levels_.size());
  for (const View<const float, 4>& level : chain.levels_) {
    const size_t index = levels_.size();
    float* data = index == 0
                      ? grad_texture.data
                      : (index <= grad_listed.size() ? grad_listed[index - 1].data : nullptr);
    levels_.push_back({data, level.shape, level.device});
    if (data == nullptr) unwanted += level.size();
  }
  float* next = unwanted_.emplace(ctx, unwanted).data();
  for (View<float, 4>& level : levels_) {
    if (level.data == nullptr) level.data = std::exchange(next, next + level.size());
  }
}

void ChainGradient::list_in(std::span<float*> grad_levels) const {
  std::ranges::transform(levels_, grad_levels.begin(), &View<float, 4>::data);
}

SamplingBackward ChainGradient::of(const Sampling& sampling,
                                   const View<const float, 4>& grad_values) const {
  SamplingBackward result{sampling, grad_values, {}};
  list_in(result.grad_levels);
  return result;
}

}  // namespace situ3d
