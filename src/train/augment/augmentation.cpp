#include "train/augment/augmentation.hpp"

namespace reelmark {
namespace {

const Names crops = {"centre", "resized", "rescaled"};  // In the order of the enumeration.

struct Number {
  std::string name;
  double Augmentation::* field;
  double most;
};

const std::vector<Number> numbers = {
    {"least_area", &Augmentation::min_area, 1}, {"colour_jitter", &Augmentation::colour_jitter, 1},
    {"magnitude", &Augmentation::magnitude, 10},  {"erase", &Augmentation::erase, 1},
    {"mixup", &Augmentation::mixup, 4},           {"cutmix", &Augmentation::cutmix, 4}};

}  // namespace

void Augmentation::apply(const Setting& table) {
  Names keys = names_of(numbers);
  keys.insert(keys.end(), {"crop", "scales", "flip", "rand_augment"});
  table.allow_keys(keys);
  for (const auto& [key, field, most] : numbers) this->*field = table.number_or(key, this->*field, 0, most);
  if (const Setting* given = table.find("crop"))
    crop = static_cast<Crop>(std::ranges::find(crops, given->choice(crops)) - crops.begin());
  if (const Setting* given = table.find("scales")) {
    const std::vector<Setting> ends = given->items();
    if (ends.size() != 2) given->reject("expected [least, most]");
    scales[0] = ends[0].number(1, 8);
    scales[1] = ends[1].number(scales[0], 8);
  }
  flip = table.flag_or("flip", flip);
  rand_augment = static_cast<int>(table.integer_or("rand_augment", rand_augment, 0, 16));
}

Json Augmentation::to_json() const {
  Json json = {{"crop", crops.at(static_cast<std::size_t>(crop))},
               {"scales", scales},
               {"flip", flip},
               {"rand_augment", rand_augment}};
  for (const Number& each : numbers) json[each.name] = this->*each.field;
  return json;
}

Augmentation Augmentation::severe() { return {.crop = Crop::resized, .flip = true, .colour_jitter = 0.4}; }

Augmentation Augmentation::videomae() {
  return {.crop = Crop::resized, .flip = true, .rand_augment = 4, .erase = 0.25, .mixup = 0.8, .cutmix = 1};
}

Augmentation Augmentation::charades() { return {.crop = Crop::rescaled, .flip = true}; }

}  // namespace reelmark
