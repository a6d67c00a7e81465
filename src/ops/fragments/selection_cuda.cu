// One layer takes the hard rasterizer's path. For more, a warp collects the layers of 8 x 4 pixels
// from the faces that a grid lists near them.
#include "geometry/nearest_cuda.cuh"
#include "ops/fragments/face_grid.cuh"
#include "ops/fragments/painter.cuh"

namespace situ3d::inline SITU3D_TARGET {
namespace {

struct CollectLayers {
  static constexpr int kThreads = kLanes;
  static constexpr int kColumns = 8;
  static constexpr int kRows = kThreads / kColumns;
  /// More do not fit in shared memory, and are collected where they belong.
  static constexpr int kMostShared = 160;

  SoftScene scene;
  FaceGrid grid;
  Key* keys;
  int32_t* counts;
  Key* lasts;  // If given, nothing else is written.
  int32_t first_image;

  struct Candidate {
    ListedFace listed;
    SoftFace shape;
  };

  /// Each lane sets one face up, and then all try each of those faces on their own pixel.
  SITU3D_FN void visit(int64_t image, const Box& tile, int32_t x, int32_t y,
                       const ListedFace* listed, Layers& layers) const {
    __shared__ alignas(Candidate) char storage[kLanes * sizeof(Candidate)];
    auto* candidates = reinterpret_cast<Candidate*>(storage);
    const bool reaches = listed != nullptr && !(listed->box() & tile).empty();
    if (reaches) {
      Box unused;
      candidates[lane_index()] = {*listed, SoftFace::of(scene, image, listed->face, unused)};
    }
    __syncwarp();
    for (unsigned left = __ballot_sync(kAllLanes, reaches); left != 0; left &= left - 1) {
      const Candidate& candidate = candidates[__ffs(static_cast<int>(left)) - 1];
      const ListedFace face = candidate.listed;
      if (face.box().contains(x, y) && visibility_key(face.nearest, face.face) < layers.limit()) {
        const Hit hit = candidate.shape.at(scene, image, face.face, x, y);
        if (hit.found) layers.offer(visibility_key(hit.depth, face.face));
      }
      __syncwarp();
    }
  }

  SITU3D_FN void operator()() const {
    extern __shared__ Key heaps[];
    const int64_t image = first_image + blockIdx.z;
    const int32_t left = blockIdx.x * kColumns;
    const int32_t bottom = blockIdx.y * kRows;
    const Box tile{left, bottom, left + kColumns - 1, bottom + kRows - 1};
    const int32_t x = left + lane_index() % kColumns;
    const int32_t y = bottom + lane_index() / kColumns;
    const int64_t pixel = (image * scene.height + y) * scene.width + x;
    Key* own = keys + pixel * scene.layers;
    Layers layers{own, 1, scene.layers, 0};
    if (scene.layers <= kMostShared) layers = {heaps + lane_index(), kLanes, scene.layers, 0};
    grid.for_each_near(image, left, bottom,
                       [&](const ListedFace* listed) { visit(image, tile, x, y, listed, layers); });
    if (x >= scene.width || y >= scene.height) return;
    if (lasts != nullptr) {
      lasts[pixel] = layers.limit();
      return;
    }
    layers.sort_into(own);
    counts[pixel] = layers.count;
  }
};

void collect_layers(const Context& ctx, const SoftScene& scene, Key* keys, int32_t* counts,
                    Key* lasts) {
  using Kernel = CollectLayers;
  const OwnedFaceGrid grid(ctx, scene);
  const int shared_layers = scene.layers <= Kernel::kMostShared ? scene.layers : 0;
  for (int64_t image = 0; image < scene.images; image += kMaxGridYZ) {
    launch(ctx, "rasterize_soft.layers",
           {ceil_div(scene.width, Kernel::kColumns), ceil_div(scene.height, Kernel::kRows),
            std::min(scene.images - image, kMaxGridYZ), shared_layers * kLanes * sizeof(Key)},
           Kernel{scene, *grid, keys, counts, lasts, static_cast<int32_t>(image)});
  }
}

}  // namespace

void select_faces(const Context& ctx, const SoftScene& scene, Key* keys, int32_t* counts) {
  if (scene.layers > 1) return collect_layers(ctx, scene, keys, counts, nullptr);
  fill_bytes(ctx, keys, 0xff, scene.pixels() * sizeof(Key));
  FaceSchedule(ctx, scene.images, scene.meshes.faces.shape[1])
      .draw(KeepNearest<SoftPainter>{{scene}, {scene.images, scene.height, scene.width}, keys});
}

void select_last_faces(const Context& ctx, const SoftScene& scene, Key* lasts) {
  if (scene.layers == 1) return select_faces(ctx, scene, lasts, nullptr);
  const bool fits = scene.layers <= CollectLayers::kMostShared;
  const Scratch<Key> heaps(ctx, fits ? 0 : scene.pixels() * scene.layers);
  collect_layers(ctx, scene, heaps.data(), nullptr, lasts);
}

}  // namespace situ3d::inline SITU3D_TARGET
