// The nearest three or fewer in a small 3D cloud, as PointNet++ interpolates: each lane takes a
// query past every point, which needs no sort.
//
// The nearest points lie in the runs of eight whose own nearest come first. So a lane keeps only
// the best runs, with no branch, and then looks through those again.
#include "ops/points/search.hpp"

namespace situ3d::inline SITU3D_TARGET {
namespace {

constexpr int kFew = 3;
constexpr int kRun = 8;

struct FewBest {
  Vec<Int, kFew> ranks = filled<Int, kFew>(splat(kNever));
  Vec<Int, kFew> ids = filled<Int, kFew>(splat(-1));

  /// Ids must rise from call to call, which settles ties.
  SITU3D_FN void insert(Float distance, Int id) {
    const Int rank = distance_rank(distance);
    SITU3D_UNROLL
    for (int place = kFew - 1; place > 0; --place) {
      const Int next = rank < ranks[place - 1] ? ids[place - 1] : id;
      ids[place] = rank < ranks[place] ? next : ids[place];
      ranks[place] = min(max(rank, ranks[place - 1]), ranks[place]);
    }
    ids[0] = rank < ranks[0] ? id : ids[0];
    ranks[0] = min(rank, ranks[0]);
  }

  SITU3D_FN Vec<Int, kFew> rising_ids() const {
    const Int low = min(ids[0], ids[1]);
    const Int high = max(ids[0], ids[1]);
    return {min(low, ids[2]), max(low, min(high, ids[2])), max(high, ids[2])};
  }
};

/// NaN only if both are, which a CPU's minimum of floats does not promise.
SITU3D_FN Float nearer(Float distance, Float other) {
  if constexpr (kTarget == Target::cuda) return min(distance, other);
  return from_bits(min(bits_of(abs(distance)), bits_of(other)));
}

/// One axis of a run, which a warp loads in two instructions.
struct alignas(16) RunAlongAxis {
  float of[kRun];
};

struct SearchAllPairs : SearchJob {
  Tree tree;  // Only its leaves are read, which hold the points in their own order.

  /// Where a point's first coordinate lies in its cloud's leaves.
  template <class Id>
  static SITU3D_FN Id offset_of(Id id) {
    return id + 2 * (id & -kGroup);
  }

  SITU3D_FN FewBest best_runs(const float* leaves, int32_t length, const Float3& query) const {
    FewBest runs;
    for (int32_t first = 0; first < length; first += kRun) {
      const auto* axes = reinterpret_cast<const RunAlongAxis*>(leaves + offset_of(first));
      const auto& x = load_whole(axes);
      const auto& y = load_whole(axes + kGroup / kRun);
      const auto& z = load_whole(axes + 2 * kGroup / kRun);
      Float nearest = splat(kNotANumber);
      SITU3D_UNROLL
      for (int i = 0; i < kRun; ++i) {
        const Probe point(Vec<float, 3>{x.of[i], y.of[i], z.of[i]});
        nearest = nearer(point.to<Metric::squared_euclidean>(query), nearest);
      }
      runs.insert(nearest, splat(first));
    }
    return runs;
  }

  SITU3D_FN FewBest best_points(const float* leaves, const FewBest& runs,
                                const Float3& query) const {
    FewBest best;
    Vec<Int, kFew> firsts = runs.rising_ids();
    SITU3D_NO_UNROLL
    for (int half = 0; half < kFew * kRun / 4; ++half) {
      const Mask exists = firsts[0] >= 0;
      const Int first = firsts[0] + half % 2 * 4;
      const auto four = make_vec<3>([&](int axis) {
        return gather<4>(rows_at(leaves + axis * kGroup, offset_of(first), 1), exists);
      });
      SITU3D_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Float distance = sum(make_vec<3>([&](int axis) {
          return axis_term<Metric::squared_euclidean>(four[axis][i] - query[axis]);
        }));
        best.insert(exists ? distance : kNotANumber, first + i);
      }
      if (half % 2 == 1) firsts = {firsts[1], firsts[2], firsts[2]};
    }
    return best;
  }

  SITU3D_FN void operator()(const Pixels& rows) const {
    const Mask present = rows.active && rows.x < queries.length(rows.image);
    const Float3 query = gather<3>(rows_at(queries.point(rows.image, 0), rows.x, 3), present);
    const Mask finite = is_finite(query[0]) && is_finite(query[1]) && is_finite(query[2]);
    const float* leaves = tree.coordinates + tree.leaf_index(rows.image, 0) * 3 * kGroup;
    const FewBest best =
        best_points(leaves, best_runs(leaves, points.length(rows.image), query), query);

    const auto store = [&](auto* results, Float value, int place) {
      const View<float, 4> words{reinterpret_cast<float*>(results),
                                 {queries.clouds, 1, queries.capacity, k}};
      if (results != nullptr && place < k) rows.store(words, Vec<Float, 1>{value}, place);
    };
    const Float none = finite ? Float{} : kNotANumber;
    SITU3D_UNROLL
    for (int place = 0; place < kFew; ++place) {
      const Int found = present && finite ? best.ids[place] : -1;
      store(indices, from_bits(found), place);
      store(distances, found < 0 ? none : from_bits(best.ranks[place]), place);
    }
  }
};

}  // namespace

bool suits_all_pairs(const SearchJob& job) {
  // A GPU compares this many pairs while it would sort, if no lane has too far to go.
  constexpr int64_t kPairsPerSort = int64_t{1} << 29;
  const int32_t count = job.points.capacity;
  const bool small = count <= kPointsInNode || (kTarget == Target::cuda && count <= 4096 &&
                                                count * job.queries.size() <= kPairsPerSort);
  return small && !job.in_ball && job.metric == Metric::squared_euclidean &&
         job.points.dimensions == 3 && job.k <= kFew && job.queries.capacity >= kLanes;
}

void search_all_pairs(const Context& ctx, const SearchJob& job) {
  const OwnedTree tree(ctx, job.points, SpatialOrder(ctx, job.points, false));
  for_each_pixel(ctx, "knn.pairs", {job.queries.clouds, 1, job.queries.capacity},
                 SearchAllPairs{job, *tree});
}

}  // namespace situ3d::inline SITU3D_TARGET
