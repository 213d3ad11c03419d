#include "engine/runtime/npy.h"

#include <istream>
#include <ostream>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "engine/runtime/interpreter/arrays.h"

namespace fusescope {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr std::uint32_t kLongestHeader = 1U << 16U;

struct Header {
  std::string type;  // Such as "<f4".
  bool isFortranOrder = false;
  Dims dims;
};

// Kind and size, such as "f4".
std::string storedType(ElementType type) {
  const bool isNumpyFloat = type == ElementType::F16 || type == ElementType::F32 || type == ElementType::F64;
  const char* kind = "u";
  if (type == ElementType::Pred) kind = "b";
  if (isSigned(type) && bitWidth(type) >= 8) kind = "i";
  if (isNumpyFloat) kind = "f";
  if (isComplex(type)) kind = "c";
  return absl::StrCat(kind, byteWidth(type));
}

// As NumPy users know it: "float32" for "f4".
std::string numpyName(absl::string_view type) {
  int bytes = 0;
  if (type == "b1") return "bool";
  if (!type.empty() && absl::SimpleAtoi(type.substr(1), &bytes) && bytes > 0 && bytes <= 32) {
    for (const absl::string_view kind : {"int", "uint", "float", "complex"}) {
      if (kind[0] == type[0]) return absl::StrCat(kind, 8 * bytes);
    }
  }
  return absl::StrCat("dtype '", absl::CHexEscape(type), "'");
}

std::string readBytes(std::istream& in, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(in.read(bytes.data(), static_cast<std::streamsize>(count)).gcount());
  return bytes;
}

// What follows a key of the header, which is a Python dict.
absl::string_view valueOf(absl::string_view dict, absl::string_view key) {
  const std::size_t colon = dict.find(':', dict.find(key));
  return colon == absl::string_view::npos ? "" : absl::StripLeadingAsciiWhitespace(dict.substr(colon + 1));
}

absl::StatusOr<Header> parseHeader(absl::string_view dict) {
  const absl::string_view type = valueOf(dict, "descr");
  const absl::string_view order = valueOf(dict, "fortran_order");
  absl::string_view shape = valueOf(dict, "shape");
  if (absl::StartsWith(type, "[")) return badInput("it holds records with named fields, not numbers");
  if (type.empty() || order.empty() || !absl::ConsumePrefix(&shape, "(")) {
    return badInput("its header lacks descr, fortran_order or shape");
  }
  Header header{std::string(type.substr(1, type.find(type[0], 1) - 1)), absl::StartsWith(order, "True")};
  for (const absl::string_view size : absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &header.dims.emplace_back())) return badInput("the shape in its header is malformed");
  }
  return header;
}

absl::StatusOr<Header> readHeader(std::istream& in) {
  const std::string start = readBytes(in, kMagic.size() + 2);
  if (start.size() < kMagic.size() + 2 || !absl::StartsWith(start, kMagic)) return badInput("it is not a .npy file");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) return badInput("it is of .npy version ", version, ", but only 1 to 3 are known");
  std::uint32_t length = 0;
  if (!in.read(reinterpret_cast<char*>(&length), version == 1 ? 2 : 4)) return badInput("it ends before its header");
  if (length > kLongestHeader) return badInput("its header has ", length, " bytes, and the limit is ", kLongestHeader);
  const std::string dict = readBytes(in, length);
  if (dict.size() < length) return badInput("it ends after ", dict.size(), " of its header's ", length, " bytes");
  return parseHeader(dict);
}

absl::Status checkHeader(const Header& header, const Shape& shape) {
  const absl::string_view type = absl::ClippedSubstr(header.type, 1);
  const std::string expected = storedType(shape.type);
  if (type != expected || header.dims != shape.dims) {
    const bool isRaw = expected[0] == 'u' && !isUnsigned(shape.type);
    return badInput("it holds ", numpyName(type), "[", absl::StrJoin(header.dims, ","), "], but ", toString(shape),
                    " needs ", numpyName(expected), "[", absl::StrJoin(shape.dims, ","), "]",
                    isRaw ? " holding its raw bits" : "");
  }
  if (header.type[0] == '>' && byteWidth(shape.type) > 1) {
    return badInput("it is big-endian (", header.type, "), but must be little-endian (<", expected, ")");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Literal> readNpy(std::istream& in, const Shape& shape) {
  ASSIGN_OR_RETURN(const Header header, readHeader(in));
  RETURN_IF_ERROR(checkHeader(header, shape));
  Literal array(shape);
  const absl::Span<std::byte> bytes = array.bytes();
  if (!in.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    return badInput("it ends after ", in.gcount(), " of its ", bytes.size(), " bytes of data");
  }
  if (shape.type == ElementType::Pred || bitWidth(shape.type) < 8) {
    for (std::int64_t i = 0; i < std::ssize(bytes); ++i) {
      array.setBits(i,
                    shape.type == ElementType::Pred ? bytes[i] != std::byte{} : static_cast<std::uint64_t>(bytes[i]));
    }
  }
  if (!header.isFortranOrder) return array;
  const Dims reversed(shape.dims.rbegin(), shape.dims.rend());
  return interpreter::transposed(array.reshaped(Shape::array(shape.type, reversed)), rowMajorOrder(shape.rank()))
      .reshaped(shape);
}

std::string npyType(ElementType type) { return (byteWidth(type) == 1 ? "|" : "<") + storedType(type); }

void writeNpy(std::ostream& out, const Literal& array) {
  const Shape& shape = array.shape();
  std::string dict = absl::StrCat("{'descr': '", npyType(shape.type), "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape.dims, ", "), shape.rank() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64 bytes.
  const std::size_t prefix = kMagic.size() + 4;
  dict.append(63 - (prefix + dict.size()) % 64, ' ').push_back('\n');
  out << kMagic << '\x01' << '\0' << static_cast<char>(dict.size() % 256) << static_cast<char>(dict.size() / 256)
      << dict;
  out.write(reinterpret_cast<const char*>(array.bytes().data()), std::ssize(array.bytes()));
}

}  // namespace fusescope
