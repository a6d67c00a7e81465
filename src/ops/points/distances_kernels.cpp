// The gradient of the distances from queries to their neighbours.
#include "ops/points/search_op.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d {
namespace {

template <int Width>
struct DistancesBackward : NeighborSearch {
  Metric metric;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) {
      for (int axis = 0; axis < points.row_size(); axis += Width) visit(strip[step], axis, sums);
    }
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& rows, int axis, Sums& sums) const {
    const int64_t dimensions = points.row_size();
    const int64_t k = indices.row_size();
    const auto query =
        gather<Width>(rows_at(queries.item(rows.image) + axis, rows.x, dimensions), rows.active);
    Vec<Float, Width> total = {};
    for (int64_t slot = 0; slot < k; ++slot) {
      const Int id = gather<1>(rows_at(indices.item(rows.image) + slot, rows.x, k), rows.active)[0];
      const Mask valid = rows.active && in_range(id, splat(batch_of(points).capacity));
      if (!any(valid)) continue;
      const Float grad =
          gather<1>(rows_at(distances.grad.item(rows.image) + slot, rows.x, k), valid)[0];
      const auto offset =
          query - gather<Width>(rows_at(points.item(rows.image) + axis, id, dimensions), valid);
      const auto term =
          only_where(valid, make_vec<Width>([&](int i) -> Float {
                       if (metric == Metric::squared_euclidean) return 2.0F * offset[i] * grad;
                       return offset[i] > 0.0F ? grad : (offset[i] < 0.0F ? -grad : Float{});
                     }));
      total += term;
      if (points.grad.data == nullptr) continue;
      sums.add(Terms<1, Width>{{term * -1.0F},
                               {rows_at(points.grad.item(rows.image) + axis, id, dimensions)},
                               {uniform(true)},
                               id,
                               valid});
    }
    if (queries.grad.data == nullptr) return;
    rows.store(as_row(queries.grad), total, axis);
  }
};

}  // namespace

template <>
void NeighborSearch::distances_backward<kTarget>(const Context& ctx, Metric metric) const {
  const auto run = [&](const auto& kernel) {
    accumulate_over_pixels(ctx, "neighbor_distances_backward", extent_of(as_row(queries)),
                           points.grad, kernel);
  };
  points.row_size() % 3 == 0 ? run(DistancesBackward<3>{*this, metric})
                             : run(DistancesBackward<1>{*this, metric});
}

}  // namespace situ3d
