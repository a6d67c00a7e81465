// Faces listed by where they are on screen, in memory that is known without asking the GPU.
//
// Each level of the grid has cells of twice the side of the last. A face is listed once: on the
// first level whose cells are as large as its box, in the cell of that box's first corner. So all
// that reaches a cell is listed there or in three of its neighbours, and no list can overflow.
#pragma once

#include "ops/fragments/selection.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d::inline SITU3D_TARGET {

struct alignas(16) ListedFace {
  int16_t bounds[4];
  float nearest;
  int32_t face;

  SITU3D_FN Box box() const { return {bounds[0], bounds[1], bounds[2], bounds[3]}; }
};

struct FaceGrid {
  static constexpr int kFinestBits = 3;
  static constexpr int kMaxLevels = 13;
  static_assert(kMaxResolution == 1 << (kFinestBits + kMaxLevels - 1));

  struct alignas(8) Cell {
    int32_t start;
    int32_t count;
  };

  Cell* cells;  // Each image's are followed by one that counts all its faces.
  ListedFace* listed;
  int32_t faces;
  int32_t width;
  int32_t levels;
  int32_t first_cells[kMaxLevels + 1];

  constexpr int32_t cells_per_image() const { return first_cells[levels] + 1; }

  SITU3D_FN Cell& cell(int64_t image, int level, int32_t column, int32_t row) const {
    const int32_t columns = ((width - 1) >> (kFinestBits + level)) + 1;
    return cells[image * cells_per_image() + first_cells[level] + row * columns + column];
  }

  SITU3D_FN Cell& cell_of(int64_t image, const Box& box) const {
    const int bits = max(32 - __clz(max(box.width(), box.height()) - 1), kFinestBits);
    return cell(image, bits - kFinestBits, box.left >> bits, box.bottom >> bits);
  }

  /// The whole warp calls `visit` with a face or null in each lane, until it has seen all that may
  /// reach the finest cell around a pixel.
  template <class Visit>
  SITU3D_FN void for_each_near(int64_t image, int32_t x, int32_t y, const Visit& visit) const {
    for (int first_level = 0; first_level < levels; first_level += kLanes / 4) {
      const int level = first_level + lane_index() / 4;
      const int32_t column = (x >> (kFinestBits + level)) - lane_index() % 2;
      const int32_t row = (y >> (kFinestBits + level)) - lane_index() / 2 % 2;
      const Cell own =
          level < levels && column >= 0 && row >= 0 ? cell(image, level, column, row) : Cell{};
      const int32_t end = inclusive_warp_sum(own.count);
      const int32_t total = __shfl_sync(kAllLanes, end, kLanes - 1);
      for (int32_t first = 0; first < total; first += kLanes) {
        const int32_t index = first + lane_index();
        const int32_t shift =
            __shfl_sync(kAllLanes, own.start + own.count - end, owner_of(index, end));
        visit(index < total ? listed + image * faces + shift + index : nullptr);
      }
    }
  }
};

/// Leaves each face's place in its cell where its id will go.
struct CountFaces : FaceGrid {
  SoftScene scene;
  ListedFace* unsorted;

  SITU3D_FN void operator()(int64_t index) const {
    const int64_t image = index / faces;
    Box box;
    const SoftFace shape = SoftFace::of(scene, image, index - image * faces, box);
    unsorted[index] = {{static_cast<int16_t>(box.left), static_cast<int16_t>(box.bottom),
                        static_cast<int16_t>(box.right), static_cast<int16_t>(box.top)},
                       shape.nearest(scene),
                       box.empty() ? -1 : atomicAdd(&cell_of(image, box).count, 1)};
  }
};

struct ClaimLists : FaceGrid {
  SITU3D_FN void operator()(int64_t index) const {
    Cell& all = cells[(index / cells_per_image() + 1) * cells_per_image() - 1];
    Cell& own = cells[index];
    if (&own != &all && own.count > 0) own.start = atomicAdd(&all.count, own.count);
  }
};

struct ListFaces : FaceGrid {
  const ListedFace* unsorted;

  SITU3D_FN void operator()(int64_t index) const {
    ListedFace entry = unsorted[index];
    const int32_t place = entry.face;
    if (place < 0) return;
    const int64_t image = index / faces;
    entry.face = index - image * faces;
    listed[image * faces + cell_of(image, entry.box()).start + place] = entry;
  }
};

class OwnedFaceGrid {
 public:
  OwnedFaceGrid(const Context& ctx, const SoftScene& scene)
      : grid_(laid_out(scene)),
        cells_(ctx, int64_t{scene.images} * grid_.cells_per_image()),
        listed_(ctx, int64_t{scene.images} * grid_.faces) {
    const int64_t faces = int64_t{scene.images} * grid_.faces;
    const int64_t cells = int64_t{scene.images} * grid_.cells_per_image();
    const Scratch<ListedFace> unsorted(ctx, faces);
    grid_.cells = cells_.data();
    grid_.listed = listed_.data();
    fill_zero(ctx, grid_.cells, cells);
    for_each_index(ctx, "rasterize_soft.count", faces, CountFaces{grid_, scene, unsorted.data()});
    for_each_index(ctx, "rasterize_soft.claim", cells, ClaimLists{grid_});
    for_each_index(ctx, "rasterize_soft.list", faces, ListFaces{grid_, unsorted.data()});
  }

  const FaceGrid& operator*() const { return grid_; }

 private:
  static FaceGrid laid_out(const SoftScene& scene) {
    FaceGrid grid{nullptr,     nullptr, static_cast<int32_t>(scene.meshes.faces.shape[1]),
                  scene.width, 0,       {}};
    for (int64_t side = 1 << FaceGrid::kFinestBits, cells = 0; cells != 1; side *= 2) {
      cells = ceil_div(scene.width, side) * ceil_div(scene.height, side);
      grid.first_cells[grid.levels + 1] =
          grid.first_cells[grid.levels] + static_cast<int32_t>(cells);
      ++grid.levels;
    }
    return grid;
  }

  FaceGrid grid_;
  Scratch<FaceGrid::Cell> cells_;
  Scratch<ListedFace> listed_;
};

}  // namespace situ3d::inline SITU3D_TARGET
