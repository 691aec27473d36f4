// probe::Echo on omniORB.
//
//   probe serve              prints its IOR, and serves until its input closes
//   probe call IOR IOR IOR   checks every operation in GIOP 1.0, 1.1 and 1.2
#include <cstdlib>
#include <iostream>
#include <string>

#include "probe.hh"

#define CHECK(condition)                                          \
  if (!(condition)) {                                             \
    std::cerr << "line " << __LINE__ << ": " #condition << "\n"; \
    std::exit(1);                                                 \
  }

struct Echo : POA_probe::Echo {
  CORBA::Long stored = 0;
  CORBA::Long gain() override { return stored; }
  void gain(CORBA::Long value) override { stored = value; }
  probe::Sample* copy(const probe::Sample& v) override { return new probe::Sample(v); }
  probe::Value* choice(const probe::Value& v) override { return new probe::Value(v); }
  CORBA::Long mix(CORBA::Octet a, CORBA::Double& b, CORBA::String_out c) override {
    b *= 2;
    c = CORBA::string_dup("out");
    return a;
  }
  probe::Doubles* reals(const probe::Doubles& v, CORBA::Octet after) override {
    if (after != 9) throw CORBA::BAD_PARAM();
    return new probe::Doubles(v);
  }
  // The TypeCode of a struct or union has to be exactly the one that omniidl made.
  CORBA::Any* boxed(const CORBA::Any& v) override {
    CORBA::TypeCode_var type = v.type();
    bool known = type->equal(probe::_tc_Sample) || type->equal(probe::_tc_Value) ||
                 type->equal(probe::_tc_Node);
    if (!known && (type->kind() == CORBA::tk_struct || type->kind() == CORBA::tk_union))
      throw CORBA::BAD_TYPECODE();
    return new CORBA::Any(v);
  }
  CORBA::WChar* wide(CORBA::WChar c, const CORBA::WChar* v) override {
    if (c != L'\u20ac') throw CORBA::BAD_PARAM();
    return CORBA::wstring_dup(v);
  }
  char* text(const char* v) override { return CORBA::string_dup(v); }
  probe::Bytes* bulk(const probe::Bytes& v) override { return new probe::Bytes(v); }
  probe::Echo_ptr self() override { return _this(); }
  void note(CORBA::Long v) override { stored = v; }
  void nothing() override {}
  void refuse() override { throw probe::Refused(42, "interlock"); }
  void fail() override { throw CORBA::NO_RESOURCES(7, CORBA::COMPLETED_MAYBE); }
};

template <typename T>
static T through_any(probe::Echo_ptr echo, const T& value) {
  CORBA::Any any;
  any <<= value;
  CORBA::Any_var back = echo->boxed(any);
  const T* held;
  CHECK(back.in() >>= held);
  return *held;
}

static void check_values(probe::Echo_ptr echo) {
  probe::Sample sample{1, 1.5, true, -2, 'c', 0x0102030405060708, 0.25, "axis", probe::FAULT,
                       {{1, 2, 3}, {4, 5, 6}}, 0xdeadbeef};
  for (probe::Sample back : {probe::Sample_var(echo->copy(sample)).in(), through_any(echo, sample)}) {
    CHECK(back.o == 1 && back.d == 1.5 && back.b && back.s == -2 && back.c == 'c');
    CHECK(back.ll == sample.ll && back.f == 0.25 && std::string(back.name) == "axis");
    CHECK(back.m == probe::FAULT && back.g[1][0] == 4 && back.ul == 0xdeadbeef);
  }
  probe::Value value;
  value.t("hi");
  value._d(3);
  probe::Value_var chosen = echo->choice(value);
  CHECK(chosen->_d() == 3 && std::string(chosen->t()) == "hi");
  value.x(2.5);
  CHECK(through_any(echo, value).x() == 2.5);
  probe::Node node;
  node.id = 1;
  node.kids.length(1);
  node.kids[0].id = 2;
  CHECK(through_any(echo, node).kids[0].id == 2);
  CORBA::Double b = 1.5;
  CORBA::String_var c;
  CHECK(echo->mix(5, b, c.out()) == 5 && b == 3 && std::string(c) == "out");
  CHECK(std::string(CORBA::String_var(echo->text("caf\xe9"))) == "caf\xe9");
}

// From 8192 bytes on, omniORB sends fragments.
static void check_large(probe::Echo_ptr echo) {
  probe::Doubles reals;
  CHECK(probe::Doubles_var(echo->reals(reals, 9))->length() == 0);
  reals.length(1500);
  for (CORBA::ULong i = 0; i < 1500; i++) reals[i] = i;
  CHECK(probe::Doubles_var(echo->reals(reals, 9))[1499] == 1499);
  CHECK(through_any(echo, reals)[1499] == 1499);
  probe::Bytes bytes;
  bytes.length(20000);
  for (CORBA::ULong i = 0; i < 20000; i++) bytes[i] = i;
  CHECK(probe::Bytes_var(echo->bulk(bytes))[19999] == 19999 % 256);
  std::string text(10000, 'x');
  CHECK(CORBA::String_var(echo->text(text.c_str())).in() == text);
}

static void check(probe::Echo_ptr echo, int minor) {
  echo->nothing();
  CHECK(!echo->_non_existent() && !echo->_is_a("IDL:example.org/Other:1.0"));
  echo->gain(7);
  CHECK(probe::Echo_var(echo->self())->gain() == 7);
  check_values(echo);
  check_large(echo);
  // omniORB has no wide characters in GIOP 1.1.
  if (minor == 2) CHECK(std::wstring(CORBA::WString_var(echo->wide(L'\u20ac', L"A\u20ac"))) == L"A\u20ac");
  echo->note(3);
  CHECK(echo->gain() == 3);
  try {
    echo->refuse();
    CHECK(false);
  } catch (const probe::Refused& refused) {
    CHECK(refused.code == 42 && std::string(refused.why) == "interlock");
  }
  try {
    echo->fail();
    CHECK(false);
  } catch (const CORBA::NO_RESOURCES& failure) {
    CHECK(failure.minor() == 7 && failure.completed() == CORBA::COMPLETED_MAYBE);
  }
}

int main(int argc, char** argv) {
  const char* options[][2] = {{"clientCallTimeOutPeriod", "60000"}, {nullptr, nullptr}};
  CORBA::ORB_var orb = CORBA::ORB_init(argc, argv, "omniORB4", options);
  if (argc == 5) {
    for (int minor = 0; minor < 3; minor++) {
      CORBA::Object_var object = orb->string_to_object(argv[2 + minor]);
      check(probe::Echo_var(probe::Echo::_narrow(object)), minor);
    }
  } else {
    CORBA::Object_var root = orb->resolve_initial_references("RootPOA");
    PortableServer::POA::_narrow(root)->the_POAManager()->activate();
    std::cout << orb->object_to_string((new Echo)->_this()) << std::endl;
    std::cin.get();
  }
  orb->destroy();
}
