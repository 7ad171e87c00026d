#include "report/results/exhibit_files.hpp"

#include <spdlog/spdlog.h>

#include "core/files.hpp"
#include "core/pattern.hpp"
#include "reelmark/core/hash.hpp"

namespace reelmark::report {
namespace {

constexpr const char* pictures_folder = "pictures/1";

fs::path exhibit_file(const Row& row, const char* folder, const Json& what, const char* extension) {
  const Digest key = digest_of(to_text(Json::array({row.hashes.data, row.hashes.list, view_key(row), what})));
  return row.results_file.parent_path() / folder / (key.hex() + extension);
}

Json sample_key(const Row& row) { return Json::array({"sample", row.details.contains("shortcuts")}); }

void cut_pictures_from(const fs::path& file) {
  static const Pattern picture(R"(<img src="data:image/jpeg;base64,[^>]*+>)");
  const std::string page = read_bytes(file);
  if (page.find("<title>Reelmark report</title>") == std::string::npos || !picture.search(page)) return;
  write_atomically(file, picture.replaced(page, ""));
  spdlog::info("cut the pictures out of {}", file.string());
}

}  // namespace

std::string view_key(const Row& row) {
  Json view = row.view;
  view.erase("name");
  return to_text(view);
}

fs::path strip_file(const Row& row, const std::string& id) {
  return exhibit_file(row, pictures_folder, Json::array({"strip", id}), ".jpg");
}

fs::path sample_file(const Row& row) { return exhibit_file(row, pictures_folder, sample_key(row), ".json"); }

fs::path sample_picture(const Row& row, std::size_t number) {
  return exhibit_file(row, pictures_folder, Json::array({sample_key(row), number}), ".jpg");
}

fs::path map_file(const Row& row) {
  return exhibit_file(row, "maps",
                      Json::array({row.network_key(), row.precision, row.counts.value("scored", Json())}),
                      ".json");
}

void remove_pictures(const fs::path& out) {
  // The output folder may be one that has the user's own files. A kill may have left a temporary one of ours.
  static const Pattern ours(R"([0-9a-f]{32}\.(jpg|json)|\.[0-9a-f]{14}-[0-9a-f]{16}\.part)");
  const auto remove_ours = [](const fs::path& from, const char* extension) {
    for (const fs::path& file : files_in(from, extension)) {
      if (ours.match(file.filename().string())) fs::remove(file);
    }
  };
  const fs::path folder = out / pictures_folder;
  for (const char* extension : {".jpg", ".json", ".part"}) remove_ours(folder, extension);
  remove_ours(out, ".part");
  std::error_code not_empty;
  for (const fs::path& each : {folder, folder.parent_path()}) {
    if (is_directory(fs::symlink_status(each))) fs::remove(each, not_empty);
  }

  // `report --out` may have written pages here too. A folder with results of its own is another run's.
  std::vector folders = {out};
  for (const fs::path& entry : fs::directory_iterator(out)) {
    std::error_code unreadable;
    if (is_directory(fs::symlink_status(entry)) && !exists(entry / "results.json", unreadable) && !unreadable)
      folders.push_back(entry);
  }
  for (const fs::path& each : folders) std::ranges::for_each(files_in(each, ".html"), cut_pictures_from);
}

}  // namespace reelmark::report
