#include "published.hpp"

namespace reelmark {
namespace {

constexpr const char* severe = "[1] R(2+1)D-18";
constexpr const char* sigma = "[2] ViT";

constexpr const char* severe_source =
    "[1] Thoker and others, ECCV 2022, arXiv 2203.14221: table 4 on the SEVERE website, August 2022. Later "
    "versions "
    "of the paper may differ.";
constexpr const char* sigma_source =
    "[2] SIGMA, ECCV 2024: the tables in QUVA-Lab/SIGMA. They are not SEVERE++'s.";

const std::vector<PublishedTable>& severe_tables() {
  static const std::vector<PublishedTable> tables = {
      {.title = "SEVERE, finetuned",
       .task = "finetune",
       .columns = {{.title = "UCF-101", .benchmark = "ucf101"},
                   {.title = "SSv2", .benchmark = "ssv2"},
                   {.title = "Gym-99", .benchmark = "gym99"},
                   {.title = "UCF-1000", .benchmark = "ucf101", .samples = 1000},
                   {.title = "Gym-1000", .benchmark = "gym99", .samples = 1000},
                   {.title = "FX-S1", .benchmark = "fx_s1", .per_class = true},
                   {.title = "UB-S1", .benchmark = "ub_s1", .per_class = true},
                   {.title = "UCF-RC", .benchmark = "ucfrep", .task = "repetition_count"},
                   {.title = "Charades", .benchmark = "charades"},
                   {.title = "AVA", .benchmark = "ava", .task = "action_detection"},
                   {.title = "ActivityNet", .benchmark = "activitynet", .task = "action_localisation"}},
       .rows = {{"None", severe, "75.4 56.8 89.4 43.1 23.1 45.0 84.0 0.232 7.9"},
                {"MoCo", severe, "83.5 57.0 90.6 60.7 29.0 65.1 85.0 0.220 8.1"},
                {"SeLaVi", severe, "84.9 56.4 88.9 69.2 28.3 50.2 81.5 0.171 8.2"},
                {"VideoMoCo", severe, "85.8 58.8 90.5 65.8 19.2 60.4 82.1 0.171 10.5"},
                {"Pretext-Contrast", severe, "86.6 57.0 90.3 62.7 25.9 65.8 86.2 0.168 8.9"},
                {"RSPNet", severe, "88.5 59.4 91.3 75.7 32.2 63.5 85.1 0.151 9.1"},
                {"AVID-CMA", severe, "89.3 53.8 90.6 68.8 32.1 67.2 88.4 0.162 8.4"},
                {"CtP", severe, "89.8 60.2 92.2 63.7 31.2 79.7 88.4 0.178 9.6"},
                {"TCLR", severe, "90.8 60.0 91.5 70.6 24.5 61.0 85.3 0.149 11.1"},
                {"GDT", severe, "91.1 57.8 90.4 77.8 44.1 65.7 81.6 0.137 8.5"},
                {"Supervised", severe, "94.1 61.0 91.8 86.0 51.2 81.0 86.9 0.137 23.6"},
                {"SVT", sigma, "- 59.5 62.3 83.9 18.5 35.4 55.1 0.421 35.5"},
                {"MVD", sigma, "- 70.0 82.5 66.7 17.5 31.3 50.5 0.184 16.1"},
                {"VideoMAE", sigma, "- 68.6 86.6 74.6 25.9 42.8 65.3 0.172 12.6"},
                {"MGMAE", sigma, "- 68.9 87.2 77.2 24.0 33.7 79.5 0.181 17.9"},
                {"SIGMA-MLP", sigma, "- 69.8 87.4 80.2 26.8 46.0 79.7 0.178 20.1"},
                {"SIGMA-DINO", sigma, "- 70.9 89.7 84.1 28.0 55.1 79.9 0.169 23.3"}},
       .notes =
           {severe_source, sigma_source,
            "Figures are top-1, but a relative error for UCF-RC and mAP from Charades on. Neither source's "
            "table has AVA or ActivityNet.",
            "FX-S1 and UB-S1 give top-1 / mean per class, since the sources do not say which theirs are."}},
      {.title = "Linear, with augmentation",
       .task = "augmented_linear",
       .columns = {{.title = "SSv2", .benchmark = "ssv2"},
                   {.title = "K400", .benchmark = "kinetics400"},
                   {.title = "UCF-101", .benchmark = "ucf101"},
                   {.title = "HMDB51", .benchmark = "hmdb51"}},
       .rows = {{"MVD", sigma, "12.2 18.7 49.1 28.6"},
                {"VideoMAE", sigma, "17.5 20.7 58.6 37.7"},
                {"MGMAE", sigma, "16.8 24.9 64.4 41.3"},
                {"SIGMA-MLP", sigma, "19.9 30.7 73.8 45.0"},
                {"SIGMA-DINO", sigma, "20.8 47.5 80.7 52.3"},
                {"MME", sigma, "16.6 19.1 56.0 37.1"}},
       .notes = {sigma_source}}};
  return tables;
}

const std::vector<PublishedTable>& vjepa2_tables() {
  static const std::vector<PublishedTable> tables = {
      {.title = "The checkpoint's own classifier",
       .task = "classify",
       .columns = {{.title = "SSv2", .benchmark = "ssv2"}},
       .rows = {{"vjepa2-vitl-fpc16-256-ssv2", "[1]", "72.39"}},
       .notes = {"[1] aselimc/jepa.cpp, tests/results/accuracy-ssv2.json: a third party's run, with one "
                 "centre crop of 16 frames on the 24,777 validation videos. Its top-5 is 94.11."}}};
  return tables;
}

}  // namespace

const std::vector<PublishedTable>& published_tables(std::string_view name) {
  return name == "severe" ? severe_tables() : vjepa2_tables();
}

}  // namespace reelmark
