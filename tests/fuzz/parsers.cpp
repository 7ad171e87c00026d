#include "fuzz/parsers.hpp"

#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

#include "app/features/own_features.hpp"
#include "data/class_scores.hpp"
#include "data/formats/builtin.hpp"
#include "data/found_boxes.hpp"
#include "data/published_splits.hpp"
#include "data/stand_ins.hpp"
#include "data/tree_memo.hpp"
#include "helpers/exported.hpp"
#include "metrics/scorers/answers.hpp"
#include "metrics/scorers/scoring.hpp"
#include "nn/checkpoints/exported_archive.hpp"
#include "nn/exported/program.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/clips.hpp"
#include "report/leaderboard.hpp"
#include "report/results/gate.hpp"
#include "report/texts.hpp"
#include "store/npy.hpp"
#include "tasks/few_shot/episode_set.hpp"
#include "tasks/tracks/tracks.hpp"

namespace reelmark::test {

void Parsers::add(const fs::path& file, const std::function<void(const fs::path&)>& read) {
  all_.push_back({.file = here_ / file, .sample = read_bytes(here_ / file), .read = read});
}

void Parsers::add_lists() {
  write_stand_ins(here_.path());
  const auto list = [&](const std::function<Dataset(const Setting&)>& read, const std::string& videos,
                        const fs::path& file, const std::string& content = "", bool names_the_file = false) {
    if (!content.empty()) here_.write(file, content);
    const Setting settings = here_.toml(fmt::format(
        "annotations = '{}'\nvideos = '{}'", (names_the_file ? file : file.parent_path()).string(), videos));
    add(file, [=](const fs::path&) { match_published_split(read(settings)); });
  };
  list(read_csv_dataset, "ntu60", "clips.csv",
       "Title\npath;label;split;start;end\n\"a \"\"1\"\".mp4\";x;train;0.5;2\nb.mp4;y;test;;\n", true);
  for (const char* name : {"classInd.txt", "trainlist01.txt"})
    list(read_ucf101_dataset, "ucf101", fs::path("ucf101/ucfTrainTestlist") / name);
  list(hmdb51_format().read, "hmdb51", "hmdb51/testTrainMulti_7030_splits/clap_test_split1.txt");
  list(ntu60_format().read, "ntu60", "ntu/testlist01.txt", "drink/S001C001P003R001A001_rgb.avi \n");
  list(finegym_format().read, "finegym", "finegym/annotations/gym99_categories.txt",
       "Clabel: 7; set: 21; Glabel: 68; (FX) a leap\n");
  for (const char* name : {"gym99_val_element.txt", "finegym_annotation_info_v1.0.json"})
    list(finegym_format().read, "finegym", fs::path("finegym/annotations") / name);
  for (const char* name : {"labels.json", "train.json"})
    list(ssv2_format().read, "ssv2", fs::path("ssv2/labels") / name);
  list(epic100_format().read, "epic100", "epic100/epic-kitchens-100-annotations/EPIC_100_train.csv");
  list(kinetics400_format().read, "kinetics400", "kinetics400/annotations/val.csv");
  list(kinetics400_format().read, "kinetics400", "k400/val_videofolder.txt",
       "yoga/youtube0009_000010_000020 300 2\n");
  list(diving48_format().read, "diving48", "diving48/Diving48_V2_test.json");
  list(charades_format().read, "charades", "charades/Charades/Charades_v1_test.csv");
  list(charades_format().read, "charades", "frame_lists/val.csv",
       "original_vido_id video_id frame_id path labels\nAAAA1 0 0 AAAA1/AAAA1-000001.jpg \"8,97\"\nAAAA1 0 1 "
       "AAAA1/AAAA1-000002.jpg \"\"\n");
  list(read_few_shot_dataset, "ssv2", "cmn/test.list", "air drumming/-VtLx-mcPds_000012_000022\nrun/7\n");
  list(read_few_shot_dataset, "ssv2", "trx/testlist03.txt", "a/1\nb/2\n");
  list(read_few_shot_dataset, "ssv2", "molo/test_few_shot.txt", "test0//videos/sit/a.mkv\ntest1/9\n");
  list(read_few_shot_dataset, "ssv2", "trokens/test_few_shot.json",
       R"([{"id": "7", "label": "0"}, {"id": 8, "label": 1}])");
  list(read_few_shot_dataset, "ssv2", "k.csv", ",vid_id,vid_base_path,label_id,split\n0,a,run/a.mp4,3,test\n",
       true);
}

void Parsers::add_stored() {
  for (const char* name :
       {"state.pth", "state_old.pth", "state_2.pkl", "state.safetensors", "arrays_2.pkl", "arrays_5.pkl"}) {
    add(here_.write(name, read_bytes(fixture("checkpoints") / name)), [](const fs::path& file) {
      // Its corners show whether a tensor lies within the file.
      for (const auto& [key, tensor] : nn::read_saved_values(file).tensors) {
        at::Tensor corner = tensor;
        while (corner.dim() > 0 && corner.numel() > 0) corner = corner[-1];
        if (corner.numel() > 0) corner = corner.clone();
      }
    });
  }
  add(here_.write("tracks.pkl", read_bytes(fixture("golden/sample_tracks.pkl"))), read_track_file);
  add(here_.write("features.npy", read_bytes(fixture("localisation/single.npy"))), read_npy);
  add(here_.write("class_scores.json", R"({"class": ["b", "a"], "results": {"x": [0.25, 0.75]}})"),
      [](const fs::path& file) { read_class_scores(file, {"a", "b"}, 2); });

  fs::copy(fixture("formats/1/run"), here_ / "run", fs::copy_options::recursive);
  const auto report = [this](const fs::path&) {
    try {
      const std::vector<StoredRun> runs = read_runs(here_ / "run");
      for (const auto write : {as_html, as_markdown, as_csv, as_latex}) write(Leaderboard(runs));
      comparison_text(compare_runs(read_runs(fixture("formats/1/run")), runs, {}));
    } catch (const Json::exception& error) {
      throw InputError(error.what());  // As the commands do.
    }
  };
  add("run/results.json", report);
  for (const fs::path& file : files_in(here_ / "run/outcomes", ".json")) add(file, report);
}

void Parsers::add_own_data() {
  fs::copy(fixture("own_features"), here_ / "own", fs::copy_options::recursive);
  const auto features = [&](const std::string& file, const Names& others = {}) {
    Names files = others;
    files.push_back(file);
    const Setting settings = parse_toml("annotations = " + to_text(files), "job.toml", here_ / "own");
    add("own/" + file, [settings](const fs::path&) {
      features_format().read(settings);
      read_own_features(settings);
    });
  };
  // The HDF5 file has no strings of variable length, on whose damaged heap HDF5 1.14 itself may loop for
  // good.
  for (const char* file : {"compressed.npz", "one_hot.npz", "lists.pt", "nested.pt", "pickled.pkl",
                           "protocol5.pkl", "extras.npz", "plain.safetensors", "groups.hdf5"})
    features(file);
  features("features.npy", {"labels.npy"});
  for (const char* labels : {"labels.npy", "objects.npy", "table.csv", "savetxt.txt"})
    features(labels, {"features.npy"});
  for (const char* labels : {"shuffled.csv", "shuffled.txt"}) features(labels, {"unlabelled.npz"});

  // Each line is the path of a file.
  add(here_.write("tree.txt",
                  "set/train/a/x_clip1.mp4\nset/train/b/y/1.mp4\nset/val/a/2.mp4\nset/test/1.jpg\n"),
      [this](const fs::path& file) {
        const std::string text = read_text(file);
        TreeMemo memo;
        for (const std::string_view line : lines_of(text))
          memo.walks[here_.path() / "own"].emplace_back(line);
        const TreeMemoScope scope(memo);
        folders_format().read(here_.toml("videos = 'own'\nscored_split = 'val'"));
      });
}

// The archive's CRCs are not checked, so that changes reach its JSON. Nothing is run.
void Parsers::add_exported() {
  const auto graph_of = [](const fs::path& file) {
    return nn::open_checkpoint(file, nn::Checksums::left_to_caller).texts[nn::graph_text];
  };
  const auto read = [](const std::string& text) { flops_of(nn::exported::read_program(text, 0), {}); };
  add(exported_file(here_, "square_first"), [=](const fs::path& file) { read(graph_of(file)); });
  add(here_.write("graph.json", graph_of(exported_file(here_, "varied_2_13"))),
      [=](const fs::path& file) { read(read_bytes(file)); });
}

void Parsers::add_scored() {
  const auto each_file = [&](ScoreRequest request) {
    request.intervals = false;
    request.per_video = true;
    for (const fs::path& file :
         {request.truth[0], request.predictions, request.label_map, request.exclude, request.blind}) {
      if (!file.empty()) add(file, [request](const fs::path&) { score(request); });
    }
  };
  const auto golden = [&](std::string task) {
    std::ranges::replace(task, '-', '_');
    fs::copy(fixture("golden") / task, here_ / task);
    return here_ / task;
  };
  const auto both = [&](const std::string& task, const char* truth, const char* predictions) {
    const fs::path folder = golden(task);
    each_file({.task = task, .truth = {folder / truth}, .predictions = folder / predictions});
  };
  for (const char* task : {"activitynet", "action-localisation", "object-tracking", "point-tracking",
                           "mc-question", "grounded-question"})
    both(task, "gt.json", "pred.json");
  both("tapvid", "gt.json", "pred_first.json");
  both("charades", "gt.csv", "pred.txt");
  const fs::path items = golden("benchcheck");
  each_file({.task = "benchcheck",
             .truth = {items / "items.jsonl"},
             .predictions = items / "synth__video1fps.jsonl",
             .blind = items / "synth__blind.jsonl"});
  const fs::path ava = golden("ava");
  each_file({.task = "ava",
             .truth = {ava / "gt.csv"},
             .predictions = ava / "pred.csv",
             .label_map = ava / "labelmap.pbtxt",
             .exclude = ava / "excluded.csv"});

  const auto tables = [&](const std::string& task, const char* name, const char* truth,
                          const char* predictions) {
    each_file({.task = task,
               .truth = {here_.write(fmt::format("{}_truth.csv", name), truth)},
               .predictions = here_.write(fmt::format("{}.csv", name), predictions)});
  };
  const char* labels = "id,label,split\na,x,test\nb,y,test\nc,y,train\n";
  tables("classification", "ranked", labels, "id,label,score\na,x,0.5\na,y,0.25\nb,x,1\n");
  tables("classification", "columns", labels, "id,x,y\na,0.5,0.25\nb,1,0\n");
  tables("repetition-count", "counts", "id,count\na,3\nb,12\n", "id,count\na,2.5\nb,12\n");
}

// What other models have found or said.
void Parsers::add_answers() {
  const PerceptionTruth truth =
      read_perception_truth(std::array{fixture("golden/grounded_question/gt.json")});
  add(here_.write("boxes.csv",
                  "video,question,frame,x1,y1,x2,y2,score\nvideo_600,5,7,0.1,0.2,0.5,0.75,0.9\n"),
      [truth](const fs::path& file) { read_detected_boxes(file, truth); });
  for (const std::string& reader : answer_readers()) {
    add(here_.write(reader + ".txt", "<think>答案：?</think> The answer is B."),
        [reader](const fs::path& file) {
          if (!read_answer(reader, read_bytes(file), {"a cup", "two cups", "none"}))
            throw InputError("no answer");
        });
  }
}

Parsers::Parsers() {
  add_scored();
  add_answers();
  add_lists();
  add_stored();
  add_own_data();
  add(here_.write("job.toml",
                  "preset = 'severe'\nstride = 4\nresize = [128, 171]\nmean = [0.4, 0.5, 0.6]\n[a.b]\nc = [{ "
                  "d = '${HOME}/x' }]\n"),
      [](const fs::path& file) {
        const Setting settings = parse_toml(read_text(file), "job.toml", {});
        View view;
        view.apply(settings);
        view.validate(settings);
        settings.at("a").at("b").at("c").items()[0].at("d").path();
        to_text(settings.to_json());
      });
  const Dataset letters = {
      .classes = {"a", "b"},
      .videos = {{.id = "a0", .label = 0}, {.id = "a1", .label = 0}, {.id = "7", .label = 1}}};
  add(here_.write("episodes.jsonl", R"({"support": [["a0"], [7]], "query": [["a1"], []]})"),
      [letters](const fs::path& file) { read_episode_file(file, letters); });
  // FFmpeg parses it, but we number its frames from the packets' headers.
  add(here_.write("reordered.mp4", read_bytes(fixture("reordered.mp4"))), [](const fs::path& file) {
    decode_views({.path = file},
                 std::array{View{.frames = 3, .short_side = 8, .crop = {.height = 8, .width = 8}}});
  });
  add_exported();
}

bool Parsers::accepts(std::size_t parser, std::string_view bytes) const {
  const Parser& chosen = all_[parser];
  const auto level = spdlog::get_level();
  spdlog::set_level(spdlog::level::off);
  here_.write(chosen.file, bytes);
  bool accepted = false;
  try {
    chosen.read(chosen.file);
    accepted = true;
  } catch (const InputError&) {
    accepted = false;
  } catch (const VideoError&) {
    accepted = false;
  }
  here_.write(chosen.file, chosen.sample);  // Parsers share folders.
  spdlog::set_level(level);
  return accepted;
}

}  // namespace reelmark::test
