// Builds the tree of tree.hpp.
#include "spatial/tree.hpp"

namespace situ3d::inline SITU3D_TARGET {
namespace {

/// Writes a child's box into its parent.
SITU3D_FN void enclose(const Tree& tree, int64_t cloud, int level, int32_t child,
                       const Boxes& contents) {
  Node& parent = tree.nodes[tree.node_index(cloud, level + 1, child / kGroup)];
  const int32_t first_id = least(contents.first_ids);
  if (is_leader()) parent.first_ids[child % kGroup] = first_id;
  SITU3D_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const float low = least(contents.low[axis]);
    const float high = greatest(contents.high[axis]);
    if (!is_leader()) continue;
    parent.low[axis][child % kGroup] = low;
    parent.high[axis][child % kGroup] = high;
  }
}

SITU3D_FN Boxes empty_boxes() {
  return {filled<Wide<Float>, 3>(filled<Float, kParts>(splat(kInfinity))),
          filled<Wide<Float>, 3>(filled<Float, kParts>(splat(-kInfinity))),
          filled<Int, kParts>(splat(kNever))};
}

/// Runs for every slot of the nodes above, used or not.
struct FillLevel {
  Batch batch;
  Tree tree;
  const int32_t* order;  // Null to keep the order of the batch.
  int level;

  SITU3D_FN int32_t slots_per_cloud() const { return tree.counts[level + 1] * kGroup; }

  SITU3D_FN void operator()(int64_t index) const {
    const int64_t cloud = index / slots_per_cloud();
    const auto child = static_cast<int32_t>(index % slots_per_cloud());
    Boxes contents = empty_boxes();
    if (child < tree.counts[level]) {
      contents = level == 0 ? fill_leaf(cloud, child)
                            : Boxes::of(tree.nodes[tree.node_index(cloud, level, child)]);
    }
    enclose(tree, cloud, level, child, contents);
  }

  SITU3D_FN Boxes fill_leaf(int64_t cloud, int32_t leaf) const {
    const int64_t index = tree.leaf_index(cloud, leaf);
    Boxes points = empty_boxes();
    points.first_ids = from_slots([&](int slot) {
      const int32_t place = leaf * kGroup + slot;
      if (place >= batch.capacity) return kNever;
      const int32_t id = order == nullptr ? place : order[cloud * batch.capacity + place];
      return batch.takes_part(cloud, id) ? id : kNever;
    });
    store_wide(tree.ids + index * kGroup, points.first_ids);
    const auto fill_axis = [&](int axis) {
      const Wide<Float> along = from_slots([&](int slot) {
        const int32_t id = own(points.first_ids, slot);
        return id == kNever ? std::numeric_limits<float>::quiet_NaN()
                            : batch.coordinate(cloud, id, axis);
      });
      store_wide(tree.coordinates + (index * tree.axes + axis) * kGroup, along);
      return along;
    };
    SITU3D_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Wide<Float> along = fill_axis(axis);
      points.low[axis] = wide([&](int part) { return min(along[part], splat(kInfinity)); });
      points.high[axis] = wide([&](int part) { return max(along[part], splat(-kInfinity)); });
    }
    for (int axis = 3; axis < tree.axes; ++axis) fill_axis(axis);
    return points;
  }
};

Tree plan(const Batch& batch) {
  Tree tree = {};
  tree.axes = std::max(batch.dimensions, 3);
  tree.counts[0] = static_cast<int32_t>(ceil_div(batch.capacity, kGroup));
  do {
    const int64_t parents = ceil_div(tree.counts[tree.levels], kGroup);
    ++tree.levels;
    tree.counts[tree.levels] = static_cast<int32_t>(std::max<int64_t>(parents, 1));
    tree.first_nodes[tree.levels] = tree.nodes_per_cloud;
    tree.nodes_per_cloud += tree.counts[tree.levels];
  } while (tree.counts[tree.levels] > 1);
  return tree;
}

int64_t leaf_slots(const Batch& batch, const Tree& tree) {
  return int64_t{batch.clouds} * tree.counts[0] * kGroup;
}

int64_t node_words(const Batch& batch, const Tree& tree) {
  return int64_t{batch.clouds} * tree.nodes_per_cloud * int64_t{sizeof(Node) / sizeof(float)};
}

}  // namespace

OwnedTree::OwnedTree(const Context& ctx, const Batch& batch, const SpatialOrder& order)
    : tree_(plan(batch)),
      memory_(ctx, leaf_slots(batch, tree_) * (tree_.axes + 1) + node_words(batch, tree_)) {
  tree_.coordinates = memory_.data();
  tree_.ids = reinterpret_cast<int32_t*>(tree_.coordinates + leaf_slots(batch, tree_) * tree_.axes);
  tree_.nodes = reinterpret_cast<Node*>(tree_.ids + leaf_slots(batch, tree_));

  for (int level = 0; level < tree_.levels; ++level) {
    for_each_group(ctx, "tree.level", int64_t{batch.clouds} * tree_.counts[level + 1] * kGroup,
                   FillLevel{batch, tree_, order.indices(), level});
  }
}

}  // namespace situ3d::inline SITU3D_TARGET
