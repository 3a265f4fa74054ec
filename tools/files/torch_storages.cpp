// A storage is pickled as ('storage', torch.FloatStorage, '0', ...). So its key is the string that
// is pushed right after its class, either of which may come from the pickle's memo.
#include "tools/files/torch_storages.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace venturi::files {
namespace {

using namespace std::string_view_literals;

std::optional<ElementType> type_of_class(std::string_view name) {
  using enum ElementType;
  static const std::map<std::string_view, ElementType> classes = {
      {"BFloat16Storage", bf16}, {"HalfStorage", f16},         {"FloatStorage", f32},
      {"DoubleStorage", f64},    {"CharStorage", i8},          {"ShortStorage", i16},
      {"IntStorage", i32},       {"LongStorage", i64},         {"QInt8Storage", i8},
      {"QInt32Storage", i32},    {"ComplexFloatStorage", f32}, {"ComplexDoubleStorage", f64}};
  const auto found = classes.find(name);
  return found == classes.end() ? std::nullopt : std::optional(found->second);
}

bool is_key(std::string_view text) {
  return !text.empty() && text.size() <= 20 &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_among(char opcode, std::string_view opcodes) {
  return opcodes.find(opcode) != std::string_view::npos;
}

/// A pickle that is cut short gives short arguments.
class OpcodeReader {
 public:
  explicit OpcodeReader(std::string_view pickle) : rest_(pickle) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  char opcode() { return take(1).front(); }

  /// Empty for an opcode that protocols 2 to 5 do not write. Of a GLOBAL, it is the name.
  std::optional<std::string_view> argument_of(char opcode) {
    if (is_among(opcode,
                 "(012NQRabelstu)]}\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x97\x98"))
      return "";
    if (is_among(opcode, "Khq\x80\x82")) return take(1);
    if (is_among(opcode, "M\x83")) return take(2);
    if (is_among(opcode, "Jjr\x84")) return take(4);
    if (is_among(opcode, "G\x95")) return take(8);
    if (is_among(opcode, "CU\x8a\x8c")) return take(number_in(take(1)));
    if (is_among(opcode, "BTX\x8b")) return take(number_in(take(4)));
    if (is_among(opcode, "\x8d\x8e\x96")) return take(number_in(take(8)));
    if (opcode != 'c') return std::nullopt;
    line();
    return line();
  }

  static u64 number_in(std::string_view bytes) {
    u64 number = 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&number));
    return number;
  }

 private:
  std::string_view take(u64 bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  std::string_view rest_;
};

}  // namespace

std::map<std::string, ElementType, std::less<>> torch_storage_types(std::string_view pickle) {
  constexpr char memoize = '\x94';
  std::map<std::string, ElementType, std::less<>> types;
  std::map<u64, std::string_view> memo;  // Only classes and keys.
  u64 memoized = 0;
  std::string_view top;  // A class is its name.
  for (OpcodeReader reader(pickle); !reader.done();) {
    const char opcode = reader.opcode();
    const std::optional<std::string_view> argument = reader.argument_of(opcode);
    if (!argument) break;
    if (is_among(opcode, "qr") || opcode == memoize) {
      const u64 place = opcode == memoize ? memoized++ : OpcodeReader::number_in(*argument);
      if (is_key(top) || type_of_class(top)) memo[place] = top;
      continue;
    }
    // FRAME pushes nothing, and STACK_GLOBAL makes a class of the name on top.
    if (is_among(opcode, "\x93\x95")) continue;
    std::string_view pushed = is_among(opcode, "cUX\x8c") ? *argument : ""sv;
    if (is_among(opcode, "hj")) {
      const auto kept = memo.find(OpcodeReader::number_in(*argument));
      if (kept != memo.end()) pushed = kept->second;
    }
    const std::optional<ElementType> type = type_of_class(std::exchange(top, pushed));
    if (type && is_key(pushed)) types.emplace(pushed, *type);
  }
  return types;
}

}  // namespace venturi::files
