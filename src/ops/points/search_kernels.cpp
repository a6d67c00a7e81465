// kNN and ball query are one search: for the k points of lowest (rank, id), where the rank is the
// distance for the first and the id for the second. A group walks the tree for one query, best
// child first, and keeps up to 32 results. More take further walks, each starting where the last
// one ended.
#include "ops/points/jobs.hpp"
#include "spatial/tree.hpp"

namespace situ3d {
namespace {

struct Entry {
  int32_t rank;
  int32_t id;

  SITU3D_FN bool operator<(const Entry& other) const {
    return is_pair_less(rank, id, other.rank, other.id);
  }

  SITU3D_FN Mask precedes(Int ranks, Int ids) const {
    return is_pair_less(splat(rank), splat(id), ranks, ids);
  }
};

/// The best entries so far, in order, in the last slots: the one to beat is always in the same.
class Shortlist {
 public:
  SITU3D_FN explicit Shortlist(int size) : first_(kGroup - size) {
    ranks_ = ids_ = wide([&](int part) { return slot_index(part) < first_ ? splat(-1) : kNever; });
  }

  SITU3D_FN Entry worst() const { return {pick(ranks_, kGroup - 1), pick(ids_, kGroup - 1)}; }
  /// No higher rank can get in.
  SITU3D_FN int32_t limit() const { return limit_; }
  SITU3D_FN Entry at(int slot) const { return {own(ranks_, slot), own(ids_, slot)}; }

  /// Does nothing if the entry is worse than all.
  SITU3D_FN void insert(Entry entry) {
    SITU3D_UNROLL
    for (int part = kParts - 1; part >= 0; --part) {
      if (kParts > 1 && (part + 1) * kLanes <= first_) break;
      const Int lower_ranks = from_below(ranks_, part);
      const Int lower_ids = from_below(ids_, part);
      const Mask moves = entry.precedes(ranks_[part], ids_[part]);
      const Mask follows = entry.precedes(lower_ranks, lower_ids) && slot_index(part) > 0;
      ranks_[part] = moves ? (follows ? lower_ranks : entry.rank) : ranks_[part];
      ids_[part] = moves ? (follows ? lower_ids : entry.id) : ids_[part];
    }
    limit_ = std::min(pick(ranks_, kGroup - 1), limit_);
  }

 private:
  int first_;
  Wide<Int> ranks_;
  Wide<Int> ids_;
  int32_t limit_ = kNever - 1;
};

template <Metric Kind>
struct Nearest {
  static constexpr Metric kMetric = Kind;

  /// Floats that are not negative sort like their bits.
  static SITU3D_FN Int point_rank(const SearchJob&, Float distance, Int) {
    return distance <= kInfinity ? bits_of(distance) : kNever;
  }
  static SITU3D_FN Int box_rank(const SearchJob& job, Float distance, Int first_id) {
    return first_id == kNever ? splat(kNever) : point_rank(job, distance, first_id);
  }
  static SITU3D_FN float distance(const SearchJob&, int64_t, const Probe&, Entry entry) {
    float result = 0;
    memcpy(&result, &entry.rank, sizeof result);
    return result;
  }
};

struct InBall {
  static constexpr Metric kMetric = Metric::squared_euclidean;

  static SITU3D_FN Int point_rank(const SearchJob& job, Float distance, Int id) {
    const Mask inside = distance >= job.min_squared && distance < job.max_squared;
    return inside || distance == 0.0F ? id : kNever;
  }
  static SITU3D_FN Int box_rank(const SearchJob& job, Float distance, Int first_id) {
    return distance <= job.max_squared ? first_id : kNever;
  }
  static SITU3D_FN float distance(const SearchJob& job, int64_t cloud, const Probe& probe,
                                  Entry entry) {
    float total = 0;
    for (int axis = 0; axis < job.points.dimensions; ++axis) {
      const float difference = job.points.point(cloud, entry.id)[axis] - probe.coordinates[axis];
      total += difference * difference;
    }
    return total;
  }
};

template <class Order>
struct Walk {
  const SearchJob& job;
  const Tree& tree;
  int64_t cloud;
  const Probe& probe;
  Entry floor;  // Results must come after it.
  Shortlist best;

  /// Calls `take(slot, entry)` in order of rank, for as long as entries can make the shortlist.
  template <class Function>
  SITU3D_FN void take_best_first(Wide<Int> ranks, const Wide<Int>& ids, const Function& take) {
    while (true) {
      const int32_t rank = least(ranks);
      if (rank > best.limit()) return;
      const int slot =
          lowest_slot(ballot(wide([&](int part) -> Mask { return ranks[part] == rank; })));
      put(ranks, slot, kNever);
      take(slot, Entry{rank, pick(ids, slot)});
    }
  }

  SITU3D_FN void visit_leaf(int32_t index) {
    const Leaf leaf = Leaf::of(tree, tree.leaf_index(cloud, index));
    const Wide<Float> distances = leaf.distances<Order::kMetric>(probe, tree.axes);
    Wide<Int> ranks =
        wide([&](int part) { return Order::point_rank(job, distances[part], leaf.ids[part]); });
    if (floor.rank >= 0) {
      ranks = wide([&](int part) {
        return floor.precedes(ranks[part], leaf.ids[part]) ? ranks[part] : kNever;
      });
    }
    take_best_first(ranks, leaf.ids, [&](int, Entry entry) { best.insert(entry); });
  }

  template <int Level>
  SITU3D_FN void visit(int32_t index) {
    if constexpr (Level == 0) {
      visit_leaf(index);
    } else {
      // Above the root stand nodes of one child, so that each level is inlined once.
      Wide<Int> ranks = wide([](int part) { return slot_index(part) == 0 ? Int{} : kNever; });
      Wide<Int> first_ids = {};
      if (Level <= tree.levels) {
        const Boxes boxes = Boxes::of(tree.nodes[tree.node_index(cloud, Level, index)]);
        const Wide<Float> distances = boxes.distances<Order::kMetric>(probe);
        first_ids = boxes.first_ids;
        ranks = wide([&](int p) { return Order::box_rank(job, distances[p], first_ids[p]); });
      }
      take_best_first(ranks, first_ids, [&](int slot, Entry entry) {
        // Comparing ids too is what keeps a heap of duplicates from being read in full.
        if (entry.rank < best.limit() || entry < best.worst())
          visit<Level - 1>(index * kGroup + slot);
      });
    }
  }
};

template <class Order, int Levels>
struct Search : SearchJob {
  Tree tree;
  const int32_t* order;  // Of the queries; may be null.

  SITU3D_FN void operator()(int64_t place) const {
    const auto cloud = static_cast<int32_t>(place) / queries.capacity;
    const auto index =
        order == nullptr ? static_cast<int32_t>(place) % queries.capacity : order[place];
    const int64_t query = int64_t{cloud} * queries.capacity + index;
    const Probe probe(queries, cloud, index);
    const bool present = index < queries.length(cloud);
    const bool broken = present && !queries.is_finite(cloud, index);
    Entry floor = {present && !broken ? -1 : kNever, -1};
    SITU3D_NO_UNROLL
    for (int32_t done = 0; done < k; done += kGroup) {
      const int size = k - done < kGroup ? k - done : kGroup;
      Walk<Order> walk{*this, tree, cloud, probe, floor, Shortlist(size)};
      if (floor.rank != kNever) walk.template visit<Levels>(0);
      floor = walk.best.worst();
      for_each_slot([&](int slot) {
        if (slot < kGroup - size) return;
        const Entry entry = walk.best.at(slot);
        const int64_t to = query * k + done + (slot - (kGroup - size));
        indices[to] = entry.rank == kNever ? -1 : entry.id;
        if (distances == nullptr) return;
        const float none = broken ? std::numeric_limits<float>::quiet_NaN() : 0.0F;
        distances[to] = entry.rank == kNever ? none : Order::distance(*this, cloud, probe, entry);
      });
    }
  }
};

template <class Order>
void search(const Context& ctx, const char* name, const SearchJob& job) {
  // Neighbouring queries read the same leaves. That repays sorting them once a tree is too large
  // for the caches, and comes free when they are the points themselves.
  constexpr int32_t kLarge = 1 << 16;
  const bool same =
      job.queries.points == job.points.points && job.queries.capacity == job.points.capacity;
  const SpatialOrder of_points(ctx, job.points);
  const OwnedTree tree(ctx, job.points, of_points);
  const SpatialOrder of_queries(
      ctx, job.queries, !same && std::min(job.points.capacity, job.queries.capacity) > kLarge);
  const int32_t* order = (same ? of_points : of_queries).indices();
  const auto walk = [&](auto levels) {
    for_each_group(ctx, name, job.queries.size(), Search<Order, levels()>{job, *tree, order});
  };
  // Two levels hold 32,768 points and three a million. Each one less saves registers and steps.
  if constexpr (kManyVariants) {
    if ((*tree).levels <= 2) return walk(std::integral_constant<int, 2>{});
    if ((*tree).levels <= 3) return walk(std::integral_constant<int, 3>{});
  }
  walk(std::integral_constant<int, kMaxLevels>{});
}

}  // namespace

template <>
void SearchJob::run<kTarget>(const Context& ctx) const {
  if (in_ball) return search<InBall>(ctx, "ball_query", *this);
  if (metric == Metric::manhattan) return search<Nearest<Metric::manhattan>>(ctx, "knn", *this);
  search<Nearest<Metric::squared_euclidean>>(ctx, "knn", *this);
}

}  // namespace situ3d
