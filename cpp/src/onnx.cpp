// Reads the ONNX graph that python/hepgrove/forest/onnx_format.py writes, and refuses any other:
// a graph that was edited would score differently here than in ONNX Runtime.
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include <hepgrove/forest.hpp>

#include "protobuf.hpp"

namespace hepgrove {
namespace {

using detail::Fields;
using Table = std::map<std::string_view, std::string_view>;

// Field numbers of onnx.proto.
enum : std::uint64_t { model_graph = 7, model_metadata = 14, entry_key = 1, entry_value = 2 };
enum : std::uint64_t { graph_node = 1, graph_constant = 5, graph_output = 12, value_name = 1 };
enum : std::uint64_t { tensor_name = 8, tensor_bytes = 9 };
enum : std::uint64_t { node_input = 1, node_output = 2, node_operator = 4, node_attribute = 5 };
enum : std::uint64_t { attribute_name = 1, attribute_int = 3, attribute_floats = 7 };
enum : std::uint64_t { attribute_ints = 8, attribute_strings = 9 };

constexpr std::size_t max_entries = 1000;  // Of metadata, operators or attributes.

void require(bool holds) {
  if (!holds) throw ModelError("the graph is damaged, or was changed after hepgrove wrote it");
}

std::string_view field(std::string_view message, std::uint64_t number) {
  for (Fields fields(message); fields.next();)
    if (fields.number() == number) return fields.bytes();
  return {};
}

void insert(Table& table, std::string_view key, std::string_view value) {
  require(table.size() < max_entries && table.emplace(key, value).second);
}

// The operators and their wiring as one line of text, the tree operator's attributes, and tensors.
struct Graph {
  std::string outline;
  Table attributes;
  Table constants;
};

Graph read_graph(std::string_view message) {
  Graph graph;
  std::string outputs;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == graph_output)
      outputs.append(" ").append(field(fields.bytes(), value_name));
    if (fields.number() == graph_constant)
      insert(graph.constants, field(fields.bytes(), tensor_name), fields.bytes());
    if (fields.number() != graph_node) continue;
    const std::string_view name = field(fields.bytes(), node_operator);
    graph.outline.append(name);
    for (Fields node(fields.bytes()); node.next();) {
      if (node.number() == node_input) graph.outline.append("<").append(node.bytes());
      if (node.number() == node_output) graph.outline.append(">").append(node.bytes());
      if (node.number() == node_attribute && name == "TreeEnsembleRegressor")
        insert(graph.attributes, field(node.bytes(), attribute_name), node.bytes());
    }
    graph.outline += ' ';
    require(graph.outline.size() < 10 * max_entries);
  }
  graph.outline += "=" + outputs;
  return graph;
}

// The outline that the writer gives this model.
std::string outline(const ForestSpec& spec, const std::string& link_operator) {
  const std::string prefix = spec.nan_score ? "plain_" : "";
  const std::string score = prefix + "score ", margin = prefix + "margin";
  std::string text = "Cast<features>inputs ";
  if (spec.missing_range)
    text =
        "GreaterOrEqual<features<missing_low>above LessOrEqual<features<missing_high>below "
        "And<above<below>missing Where<missing<nan<features>mapped Cast<mapped>inputs ";
  if (!spec.matrix.empty())
    text =
        "Cast<features>column Gemm<column<matrix>product Cast<product>mapped Cast<mapped>inputs ";
  text += "TreeEnsembleRegressor<inputs>";
  if (spec.base.size() <= spec.n_outputs)
    text +=
        margin + " Cast<" + margin + ">wide " + link_operator + "<wide>linked Cast<linked>" + score;
  else
    text +=
        "sums Reshape<sums<shape>groups Cast<groups>wide ReduceMean<wide>mean_margin "
        "Cast<mean_margin>" +
        margin + " " + link_operator +
        "<wide>linked ReduceMean<linked>mean_score Cast<mean_score>" + score;
  if (spec.nan_score)
    text +=
        "IsNaN<features>is_nan Cast<is_nan>flags ReduceMax<flags>flag Cast<flag>any_nan "
        "Where<any_nan<nan_score<plain_score>score Where<any_nan<nan_score<plain_margin>margin ";
  return text + "= score margin";
}

Link link_of(const Graph& graph, const ForestSpec& spec) {
  if (graph.outline == outline(spec, "Identity")) return Link::identity;
  if (graph.outline == outline(spec, "Sigmoid")) return Link::sigmoid;
  if (graph.outline == outline(spec, "Tanh")) return Link::tanh;
  if (graph.outline == outline(spec, "Exp")) return Link::exp;
  require(graph.outline == outline(spec, "Softmax"));
  return Link::softmax;
}

Task task_of(std::string_view name) {
  if (name == "probability") return Task::probability;
  if (name == "discriminant") return Task::discriminant;
  require(name == "regression");
  return Task::regression;
}

// The `size` values of a tensor, or none if the graph does not have it.
template <class Real>
std::vector<Real> constant(const Graph& graph, std::string_view name, std::size_t size) {
  std::vector<Real> values;
  const auto entry = graph.constants.find(name);
  if (entry == graph.constants.end()) return values;
  for (Fields fields(entry->second); fields.next();) {
    if (fields.number() != tensor_bytes) continue;
    require(values.empty() && fields.bytes().size() == size * sizeof(Real));
    fields.each_real<Real>([&](Real value) { values.push_back(value); });
  }
  require(values.size() == size);
  return values;
}

void read_input_rules(const Graph& graph, ForestSpec& spec) {
  const std::size_t width = spec.feature_names.size();
  spec.matrix = constant<double>(graph, "matrix", width * width);
  const auto low = constant<float>(graph, "missing_low", 1);
  const auto high = constant<float>(graph, "missing_high", 1);
  if (!low.empty() && !high.empty()) spec.missing_range = {low[0], high[0]};
  if (const auto score = constant<float>(graph, "nan_score", 1); !score.empty())
    spec.nan_score = score[0];
}

// Hands out each attribute once, so that any left over can be refused.
class Attributes {
 public:
  explicit Attributes(Table table) : table_(std::move(table)) {}
  bool empty() const { return table_.empty(); }

  std::vector<std::int32_t> integers(std::string_view name, std::uint64_t kind = attribute_ints) {
    return read<std::int32_t>(name, kind, [](const Fields& fields, auto append) {
      fields.each_integer([&](std::uint64_t value) {
        require(value <= limits::nodes);
        append(static_cast<std::int32_t>(value));
      });
    });
  }

  std::vector<float> floats(std::string_view name) {
    return read<float>(name, attribute_floats,
                       [](const Fields& fields, auto append) { fields.each_real<float>(append); });
  }

  std::vector<bool> leaf_flags() {
    return read<bool>("nodes_modes", attribute_strings, [](const Fields& fields, auto append) {
      const bool leaf = fields.bytes() == "LEAF";
      require(leaf || fields.bytes() == "BRANCH_LEQ");
      append(leaf);
    });
  }

 private:
  template <class Value, class Decode>
  std::vector<Value> read(std::string_view name, std::uint64_t number, Decode decode) {
    const auto entry = table_.extract(name);
    require(!entry.empty());
    std::vector<Value> values;
    const auto append = [&](Value value) {
      require(values.size() < limits::nodes);
      values.push_back(value);
    };
    for (Fields fields(entry.mapped()); fields.next();)
      if (fields.number() == number) decode(fields, append);
    return values;
  }

  Table table_;
};

// Nodes are stored tree by tree, numbered from 0 in each, and the leaves' values in that order.
std::vector<Tree> read_trees(Attributes& attributes) {
  const auto tree_ids = attributes.integers("nodes_treeids");
  const auto node_ids = attributes.integers("nodes_nodeids");
  const auto features = attributes.integers("nodes_featureids");
  const auto lefts = attributes.integers("nodes_truenodeids");
  const auto rights = attributes.integers("nodes_falsenodeids");
  const auto missing = attributes.integers("nodes_missing_value_tracks_true");
  const auto thresholds = attributes.floats("nodes_values");
  const auto is_leaf = attributes.leaf_flags();
  const auto leaf_trees = attributes.integers("target_treeids");
  const auto leaf_nodes = attributes.integers("target_nodeids");
  const auto leaf_sums = attributes.integers("target_ids");
  const auto leaf_values = attributes.floats("target_weights");
  for (std::size_t size : {node_ids.size(), features.size(), lefts.size(), rights.size(),
                           missing.size(), thresholds.size(), is_leaf.size()})
    require(size == tree_ids.size());
  for (std::size_t size : {leaf_nodes.size(), leaf_sums.size(), leaf_values.size()})
    require(size == leaf_trees.size());

  std::vector<Tree> trees;
  std::size_t leaf = 0;
  for (std::size_t i = 0; i < tree_ids.size(); ++i) {
    require(leaf < leaf_trees.size());
    const auto sum = static_cast<std::size_t>(leaf_sums[leaf]);
    if (node_ids[i] == 0) trees.push_back({{}, sum});
    require(static_cast<std::size_t>(tree_ids[i]) + 1 == trees.size() &&
            trees.size() <= limits::trees);
    Tree& tree = trees.back();
    require(static_cast<std::size_t>(node_ids[i]) == tree.nodes.size() && missing[i] <= 1);
    if (is_leaf[i]) {
      require(leaf_trees[leaf] == tree_ids[i] && leaf_nodes[leaf] == node_ids[i]);
      require(sum == tree.sum);
      tree.nodes.push_back({-1, leaf_values[leaf++], 0, 0, false});
    } else {
      tree.nodes.push_back({features[i], thresholds[i], lefts[i], rights[i], missing[i] == 1});
    }
  }
  require(leaf == leaf_trees.size());
  return trees;
}

std::vector<std::string> lines(std::string_view text) {
  std::vector<std::string> found;
  for (std::size_t start = 0, end = 0; end != text.npos; start = end + 1) {
    require(found.size() < limits::features);
    end = text.find('\n', start);
    found.emplace_back(text.substr(start, end - start));
  }
  return found;
}

std::size_t count(std::string_view digits) {
  require(!digits.empty() && digits.size() < 9 &&
          digits.find_first_not_of("0123456789") == digits.npos);
  return std::stoul(std::string(digits));
}

}  // namespace

Forest Forest::from_onnx(std::string_view bytes) {
  Table metadata;
  for (Fields fields(bytes); fields.next();)
    if (fields.number() == model_metadata)
      insert(metadata, field(fields.bytes(), entry_key), field(fields.bytes(), entry_value));
  if (metadata.count("hepgrove_network") != 0)
    throw ModelError("this is more than trees: score it with 'hepgrove predict' or ONNX Runtime");
  if (metadata.count("hepgrove_format") == 0)
    throw ModelError("this is cut off, or was not written by hepgrove: see 'hepgrove convert'");
  if (const std::size_t format = count(metadata["hepgrove_format"]); format != 1)
    throw ModelError("the model has format " + std::to_string(format) + ": upgrade hepgrove");

  const Graph graph = read_graph(field(bytes, model_graph));
  Attributes attributes(graph.attributes);
  ForestSpec spec;
  spec.feature_names = lines(metadata["feature_names"]);
  spec.n_outputs = count(metadata["n_outputs"]);
  spec.base = attributes.floats("base_values");
  spec.task = task_of(metadata["task"]);
  read_input_rules(graph, spec);
  spec.link = link_of(graph, spec);
  spec.trees = read_trees(attributes);
  const auto n_sums = attributes.integers("n_targets", attribute_int);
  require(n_sums.size() == 1 && static_cast<std::size_t>(n_sums[0]) == spec.base.size());
  require(attributes.empty());
  return Forest(std::move(spec));
}

Forest Forest::load(const std::string& path) {
  try {
    std::error_code error;
    const auto size = std::filesystem::file_size(path, error);
    if (error) throw ModelError(error.message());
    if (size > limits::file_bytes) throw ModelError("an ONNX file cannot exceed 2 GB");
    std::string bytes(size, '\0');
    std::ifstream file(path, std::ios::binary);
    if (!file.read(bytes.data(), static_cast<std::streamsize>(size)))
      throw ModelError("the file cannot be read");
    return from_onnx(bytes);
  } catch (const ModelError& error) {
    throw ModelError(path + ": " + error.what());
  }
}

}  // namespace hepgrove
