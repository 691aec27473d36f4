// omniORB as a supplier, as a consumer, and as the client of a loop.
//
//   events cos-supply|rt-supply REFERENCE    three events
//   events cos-consume REFERENCE             prints each push, until it is killed
//   events rt-consume REFERENCE TYPE:SOURCE[:PERIOD]...
//   events loop REFERENCE READ WRITE VALUE

#include <COS/CosEventChannelAdmin.hh>
#include <cstdio>
#include <string>

#include "loop.hh"
#include "rtec.hh"

namespace {

void say(const std::string& line) {
  std::printf("%s\n", line.c_str());
  std::fflush(stdout);
}

std::string show(const CORBA::Any& any) {
  CORBA::Long whole;
  CORBA::Double real;
  const char* text;
  const tactum::Change* change;
  if (any >>= whole) return "long " + std::to_string(whole);
  if (any >>= real) return "double " + std::to_string(real);
  if (any >>= text) return std::string("string ") + text;
  if (any >>= change) return change->name.in() + (" " + std::to_string(change->value[0]));
  return "other";
}

CORBA::Any sample(int number) {
  tactum::Change change;
  change.name = "gain";
  change.value.length(1);
  change.value[0] = 2.5;
  CORBA::Any any;
  if (number == 0) any <<= CORBA::Long(7);
  if (number == 1) any <<= "hi";
  if (number == 2) any <<= change;
  return any;
}

struct CosConsumer : POA_CosEventComm::PushConsumer {
  void push(const CORBA::Any& any) override { say(show(any)); }
  void disconnect_push_consumer() override { say("dismissed"); }
};

struct RtConsumer : POA_RtecEventComm::PushConsumer {
  void push(const RtecEventComm::EventSet& events) override {
    std::string line;
    for (CORBA::ULong i = 0; i < events.length(); ++i) {
      line += "[" + std::to_string(events[i].header.type) + " " + show(events[i].data.any_value) + "]";
    }
    say(line);
  }
  void disconnect_push_consumer() override { say("dismissed"); }
};

void cos_supply(CORBA::Object_ptr object) {
  auto admin = CosEventChannelAdmin::EventChannel::_narrow(object)->for_suppliers();
  auto proxy = admin->obtain_push_consumer();
  proxy->connect_push_supplier(CosEventComm::PushSupplier::_nil());
  try {
    proxy->connect_push_supplier(CosEventComm::PushSupplier::_nil());
  } catch (const CosEventChannelAdmin::AlreadyConnected&) {
    say("already connected");
  }
  for (int i = 0; i < 3; ++i) proxy->push(sample(i));
  proxy->disconnect_push_consumer();
}

void rt_supply(CORBA::Object_ptr object) {
  auto admin = RtecEventChannelAdmin::EventChannel::_narrow(object)->for_suppliers();
  auto proxy = admin->obtain_push_consumer();
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      proxy->connect_push_supplier(RtecEventComm::PushSupplier::_nil(), {});
    } catch (const RtecEventChannelAdmin::AlreadyConnected&) {
      say("already connected");
    }
  }
  RtecEventComm::EventSet events;
  events.length(3);
  for (int i = 0; i < 3; ++i) {
    events[i].header = {20 + i, 1, 1, 0, 0, 0};
    events[i].data.pad1 = 0;
    events[i].data.any_value = sample(i);
  }
  proxy->push(events);
  proxy->disconnect_push_consumer();
}

void rt_consume(CORBA::Object_ptr object, int count, char** entries) {
  RtecEventChannelAdmin::ConsumerQOS qos{};
  qos.dependencies.length(count);
  for (int i = 0; i < count; ++i) {
    int type = 0, source = 0;
    unsigned period = 0;
    std::sscanf(entries[i], "%d:%d:%u", &type, &source, &period);
    qos.dependencies[i].event.header = {type, source, 1, period, 0, 0};
  }
  auto admin = RtecEventChannelAdmin::EventChannel::_narrow(object)->for_consumers();
  admin->obtain_push_supplier()->connect_push_consumer((new RtConsumer)->_this(), qos);
}

void use_loop(CORBA::Object_ptr object, const char* read, const char* write, double value) {
  auto loop = tactum::Loop::_narrow(object);
  tactum::Points_var points = loop->list();
  for (CORBA::ULong i = 0; i < points->length(); ++i) {
    if (points[i].writable) say(std::string("writable ") + points[i].name.in());
  }
  try {
    loop->set(write, value);
  } catch (const tactum::Refused& refused) {
    say(std::string("refused: ") + refused.cause.in() + "; " + refused.fix.in());
  }
  tactum::Names names;
  names.length(1);
  names[0] = write;
  tactum::Readings_var readings = loop->read(names);
  say(std::to_string(readings[0].value[0]) + " " + std::to_string(loop->get(read)));
}

}  // namespace

int main(int argc, char** argv) try {
  const char* options[][2] = {{"endPoint", "giop:tcp:127.0.0.1:"},
                              {"clientCallTimeOutPeriod", "30000"},
                              {"maxServerThreadPerConnection", "1"},
                              {nullptr, nullptr}};
  CORBA::ORB_var orb = CORBA::ORB_init(argc, argv, "omniORB4", options);
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  CORBA::Object_var object = orb->string_to_object(argv[2]);
  PortableServer::POA::_narrow(orb->resolve_initial_references("RootPOA"))->the_POAManager()->activate();

  if (mode == "cos-supply") {
    cos_supply(object);
  } else if (mode == "rt-supply") {
    rt_supply(object);
  } else if (mode == "loop" && argc == 6) {
    use_loop(object, argv[3], argv[4], std::stod(argv[5]));
  } else {
    if (mode == "rt-consume") {
      rt_consume(object, argc - 3, argv + 3);
    } else {
      auto admin = CosEventChannelAdmin::EventChannel::_narrow(object)->for_consumers();
      admin->obtain_push_supplier()->connect_push_consumer((new CosConsumer)->_this());
    }
    say("ready");
    orb->run();
  }
  orb->destroy();
} catch (const CORBA::Exception& exception) {
  say(exception._name());
  return 1;
}
