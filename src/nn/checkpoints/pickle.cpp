// The opcode machine. Opcodes go by the names that Python's pickletools gives them.
#include "nn/checkpoints/pickle.hpp"

#include <cstring>
#include <map>

#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::nn::pickle {
namespace {

// A tensor takes some 20 objects and 30 opcodes, whatever its size.
constexpr std::size_t max_objects = 4'000'000;
constexpr std::size_t max_opcodes = 32'000'000;
constexpr std::size_t max_axes = 64;

using Items = std::vector<const Value*>;

[[noreturn]] void damaged(std::string_view cause) { fail<InputError>("is damaged: its pickle {}", cause); }

void limit(std::size_t count, std::size_t max, std::string_view what) {
  if (count > max) fail<InputError>("is too large: its pickle has more than {} {}", max, what);
}

class Machine {
 public:
  explicit Machine(std::string_view& input) : input_(input), opaque_(make({})) {}

  Pickle run() && {
    for (std::size_t done = 1;; ++done) {
      const char opcode = take(input_, 1)[0];
      if (opcode == '.') break;  // STOP
      limit(done, max_opcodes, "opcodes");
      if (!scalar(opcode) && !container(opcode) && !object(opcode) && !bookkeeping(opcode))
        damaged(fmt::format("has the unknown opcode {:#04x}", static_cast<unsigned char>(opcode)));
    }
    result_.root = pop();
    if (!stack_.empty() || !marks_.empty()) damaged("stops early");
    return std::move(result_);
  }

 private:
  // Each opcode handler returns whether it knows the opcode.
  bool scalar(char opcode) {
    // clang-format off
    switch (opcode) {
      case 'N': push(opaque_); break;                                         // NONE
      case 'G': take(input_, 8); push(opaque_); break;                        // BINFLOAT
      case '\x88': push_integer(1); break;                                    // NEWTRUE
      case '\x89': push_integer(0); break;                                    // NEWFALSE
      case 'K': push_integer(number(1)); break;                               // BININT1
      case 'M': push_integer(number(2)); break;                               // BININT2
      case 'J': push_signed(take(input_, 4)); break;                          // BININT
      case '\x8a': push_signed(sized(1)); break;                              // LONG1
      case '\x8b': push_signed(sized(4)); break;                              // LONG4
      case 'I': push_decimal(line()); break;                                  // INT, from Python 2
      case '\x8c': case 'U': push(string(Kind::text, sized(1))); break;       // SHORT_BINUNICODE, SHORT_BINSTRING
      case 'X': case 'T': push(string(Kind::text, sized(4))); break;          // BINUNICODE, BINSTRING
      case '\x8d': push(string(Kind::text, sized(8))); break;                 // BINUNICODE8
      case 'C': push(string(Kind::bytes, sized(1))); break;                   // SHORT_BINBYTES
      case 'B': push(string(Kind::bytes, sized(4))); break;                   // BINBYTES
      case '\x8e': case '\x96': push(string(Kind::bytes, sized(8))); break;   // BINBYTES8, BYTEARRAY8
      case '\x97': fail<InputError>("keeps its data outside the pickle; save it without a buffer_callback");
      default: return false;
    }
    // clang-format on
    return true;
  }

  bool container(char opcode) {
    // clang-format off
    switch (opcode) {
      case ')': push_items(Kind::tuple, {}); break;            // EMPTY_TUPLE
      case '\x85': push_items(Kind::tuple, pop(1)); break;     // TUPLE1
      case '\x86': push_items(Kind::tuple, pop(2)); break;     // TUPLE2
      case '\x87': push_items(Kind::tuple, pop(3)); break;     // TUPLE3
      case 't': push_items(Kind::tuple, pop_marked()); break;  // TUPLE
      case ']': push_items(Kind::list, {}); break;             // EMPTY_LIST
      case 'a': append(pop(1)); break;                         // APPEND
      case 'e': append(pop_marked()); break;                   // APPENDS
      case '}': push_items(Kind::dict, {}); break;             // EMPTY_DICT
      case 's': set_items(pop(2)); break;                      // SETITEM
      case 'u': set_items(pop_marked()); break;                // SETITEMS
      case '\x8f': push(opaque_); break;                       // EMPTY_SET
      case '\x91': pop_marked(); push(opaque_); break;         // FROZENSET
      case '\x90': case '1': pop_marked(); break;              // ADDITEMS, POP_MARK
      default: return false;
    }
    // clang-format on
    return true;
  }

  bool object(char opcode) {
    // clang-format off
    switch (opcode) {
      case 'c': push_global({string(Kind::text, line()), string(Kind::text, line())}); break;  // GLOBAL
      case '\x93': push_global(pop(2)); break;                                      // STACK_GLOBAL
      case '\x82': take(input_, 1); push(opaque_); break;                           // EXT1
      case '\x83': take(input_, 2); push(opaque_); break;                           // EXT2
      case '\x84': take(input_, 4); push(opaque_); break;                           // EXT4
      case 'R': case '\x81': push_call(pop(2)); break;                              // REDUCE, NEWOBJ
      case '\x92': push_call(pop(3)); break;                                        // NEWOBJ_EX
      case 'o': pop_marked(); push(opaque_); break;                                 // OBJ, from Python 2
      case 'b': set_state(pop()); break;                                            // BUILD
      case 'Q': push(make({.kind = Kind::persistent, .arguments = pop()})); break;  // BINPERSID
      default: return false;
    }
    // clang-format on
    return true;
  }

  bool bookkeeping(char opcode) {
    // clang-format off
    switch (opcode) {
      case '\x80': check_protocol(number(1)); break;     // PROTO
      case '\x95': take(input_, 8); break;               // FRAME
      case '(': marks_.push_back(stack_.size()); break;  // MARK
      case '0': pop(); break;                            // POP
      case '2': push(top()); break;                      // DUP
      case 'q': remember(number(1)); break;              // BINPUT
      case 'r': remember(number(4)); break;              // LONG_BINPUT
      case '\x94': remember(memo_.size()); break;        // MEMOIZE
      case 'h': recall(number(1)); break;                // BINGET
      case 'j': recall(number(4)); break;                // LONG_BINGET
      default: return false;
    }
    // clang-format on
    return true;
  }

  static void check_protocol(std::uint64_t protocol) {
    if (protocol < 2 || protocol > 5) fail<InputError>("has pickle protocol {}; 2 to 5 are read", protocol);
  }

  std::uint64_t number(std::size_t width) { return take_number(input_, width); }
  std::string_view sized(std::size_t width) { return take(input_, number(width)); }
  std::string_view line() {
    const std::string_view text = take(input_, input_.find('\n'));
    take(input_, 1);
    return text;
  }

  Value* make(Value value) {
    limit(result_.values.size(), max_objects, "objects");
    return &result_.values.emplace_back(std::move(value));
  }
  Value* string(Kind kind, std::string_view text) { return make({.kind = kind, .text = text}); }

  void push(Value* value) { stack_.push_back(value); }
  void push_items(Kind kind, Items items) { push(make({.kind = kind, .items = std::move(items)})); }
  void push_integer(std::uint64_t bits) {
    push(make({.kind = Kind::integer, .integer = static_cast<std::int64_t>(bits)}));
  }
  void push_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(std::uint64_t)) return push(string(Kind::opaque, bytes));
    std::uint64_t bits = !bytes.empty() && (bytes.back() & 0x80) != 0 ? ~std::uint64_t{0} : 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    push_integer(bits);
  }
  void push_decimal(std::string_view digits) {
    const std::optional<std::int64_t> value = parse_number<std::int64_t>(digits);
    if (!value) damaged("has a malformed integer");
    push_integer(*value);
  }
  void push_global(const Items& parts) {
    if (parts[0]->kind != Kind::text) damaged("names a class without its module");
    push(make({.kind = Kind::global, .text = parts[1]->as_text(), .source = parts[0]}));
  }
  void push_call(const Items& parts) {
    if (parts[1]->kind != Kind::tuple) damaged("has a call whose arguments are no tuple");
    push(make({.kind = Kind::call, .source = parts[0], .arguments = parts[1]}));
  }

  void require(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count)
      damaged("uses a value that is not there");
  }
  Value* top() const {
    require(1);
    return stack_.back();
  }
  Value* pop() {
    Value* value = top();
    stack_.pop_back();
    return value;
  }
  Items pop(std::size_t count) {
    require(count);
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  Items pop_marked() {
    if (marks_.empty()) damaged("closes a group that it did not open");
    Items items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void append(const Items& items) {
    Value& list = *top();
    if (list.kind == Kind::call) return;  // Such as a deque, which stays opaque.
    if (list.kind != Kind::list) damaged("appends to something that is no list");
    list.items.insert(list.items.end(), items.begin(), items.end());
  }
  void set_items(const Items& items) {
    Value& dict = *top();
    if (dict.kind != Kind::dict && dict.kind != Kind::call)
      damaged("sets a key of something that is no dict");
    if (items.size() % 2 != 0) damaged("has a key without a value");
    dict.items.insert(dict.items.end(), items.begin(), items.end());
  }
  void set_state(const Value* state) {
    if (top()->kind == Kind::call) top()->state = state;
  }

  void remember(std::uint64_t index) {
    limit(memo_.size(), max_objects, "objects");
    memo_[index] = top();
  }
  void recall(std::uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) damaged("refers to a value that it has not stored");
    push(found->second);
  }

  std::string_view& input_;
  Pickle result_;
  Value* opaque_;  // All opaque values share this one, so a long list of floats costs little.
  std::vector<Value*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Value*> memo_;
};

[[noreturn]] void expected(std::string_view what) {
  damaged(fmt::format("has something else in place of {}", what));
}

}  // namespace

std::string_view take(std::string_view& input, std::uint64_t count) {
  if (count > input.size()) fail<InputError>("is truncated or damaged: it ends before its data does");
  const std::string_view front = input.substr(0, count);
  input.remove_prefix(count);
  return front;
}

std::uint64_t take_number(std::string_view& input, std::size_t width) {
  std::uint64_t number = 0;
  std::memcpy(&number, take(input, width).data(), width);
  return number;
}

Pickle take_pickle(std::string_view& input) { return Machine(input).run(); }

bool Value::names(std::string_view package, std::string_view name) const {
  if (kind != Kind::global || text != name) return false;
  const std::string_view path = source->text;
  return path.starts_with(package) && (path.size() == package.size() || path[package.size()] == '.');
}

const Value& Value::at(std::size_t index) const {
  if (!is_sequence() || index >= items.size()) expected(fmt::format("a tuple of {} or more", index + 1));
  return *items[index];
}

std::string_view Value::as_text() const {
  if (kind != Kind::text) expected("a string");
  return text;
}

std::int64_t Value::as_count() const {
  if (kind != Kind::integer || integer < 0) expected("a size, a stride or an offset");
  return integer;
}

std::vector<std::int64_t> Value::as_shape() const {
  if (!is_sequence() || items.size() > max_axes) expected("a shape");
  std::vector<std::int64_t> shape;
  for (const Value* item : items) shape.push_back(item->as_count());
  return shape;
}

}  // namespace reelmark::nn::pickle
