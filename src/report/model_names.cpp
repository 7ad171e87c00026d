#include "report/model_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reelmark/core/hash.hpp"
#include "report/columns.hpp"
#include "report/results/exhibit_files.hpp"

namespace reelmark::report {
namespace {

const std::string& given_name(const Row& row) { return is_feature_file(row) ? row.dataset : row.model; }

// A saved probe and a baseline's files differ from one dataset to the next, so they are not part of this.
std::string network_of(const Row& row) {
  if (row.architecture.empty() && !is_feature_file(row)) return "";
  return row.hashes.weights + to_text(row.detail("/feature"));
}

// The view's short form, and the keys in which it differs from other views with the same short form.
std::string view_label(const Json& view, const std::map<std::string, const Json*>& views) {
  const std::string cell = view_cell(view);
  std::string label = cell;
  for (const auto& entry : view.items()) {
    const auto differs = [&](const auto& other) {
      return other.second->value(entry.key(), Json()) != entry.value() && view_cell(*other.second) == cell;
    };
    if (std::ranges::any_of(views, differs))
      label += fmt::format(", {} {}", entry.key(), to_plain_text(entry.value()));
  }
  return label;
}

}  // namespace

bool is_feature_file(const Row& row) { return row.view.empty() && row.model == "features"; }

const std::string& data_hash(const Row& row) {
  return is_feature_file(row) && !row.hashes.list.empty() ? row.hashes.list : row.hashes.data;
}

Names ranking_key(const Row& row) { return {row.task, to_text(row.settings), data_hash(row)}; }

std::string settings_hash(const Row& row) {
  return digest_of(to_text(Json::array({row.task, row.settings}))).hex();
}

ModelNames::ModelNames(const RowRefs& rows) {
  std::map<std::string, std::map<std::string, const Json*>> views;
  std::map<std::pair<std::string, Names>, std::string> first_views;
  std::set<std::string> swept;
  for (const Row* row : rows) {
    if (const std::string network = network_of(*row); !network.empty())
      runs_[given_name(*row)].emplace(network, run_label(row->results_file));
    if (row->view.empty()) continue;
    const std::string view = view_key(*row);
    views[row->family()][view] = &row->view;
    if (first_views.emplace(std::pair(row->family(), ranking_key(*row)), view).first->second != view)
      swept.insert(row->family());
  }
  std::erase_if(runs_, [](const auto& model) {
    const std::string& first = model.second.begin()->second;
    return std::ranges::all_of(model.second, [&](const auto& network) { return network.second == first; });
  });
  for (const std::string& family : swept) {
    for (const auto& [key, view] : views[family]) views_[family][key] = view_label(*view, views[family]);
  }
}

std::string ModelNames::name(const Row& row) const {
  std::string name = given_name(row);
  if (const auto runs = runs_.find(name); runs != runs_.end() && !network_of(row).empty())
    name += " (" + runs->second.at(network_of(row)) + ")";
  return name + view_suffix(row);
}

std::string ModelNames::view_suffix(const Row& row) const {
  const auto views = views_.find(row.family());
  return views == views_.end() || row.view.empty() ? "" : " (" + views->second.at(view_key(row)) + ")";
}

}  // namespace reelmark::report
