// benchmark::Put on omniORB.
//
//   put serve                       prints its IOR, and serves on loopback until its input closes
//   put call REFERENCE BYTES CALLS  calls back to back, and prints the median round trip in ns
#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include "put.hh"

struct Put : POA_benchmark::Put {
  void Port(CORBA::Short, CORBA::Short, const char*) override {}
};

static void serve(CORBA::ORB_ptr orb) {
  CORBA::Object_var root = orb->resolve_initial_references("RootPOA");
  PortableServer::POA_var adapter = PortableServer::POA::_narrow(root);
  PortableServer::POAManager_var manager = adapter->the_POAManager();
  PortableServer::Servant_var<Put> servant = new Put;
  benchmark::Put_var reference = servant->_this();
  CORBA::String_var ior = orb->object_to_string(reference);
  manager->activate();
  std::cout << ior.in() << std::endl;
  std::cin.get();
}

static void call(CORBA::ORB_ptr orb, const char* reference, size_t bytes, size_t calls) {
  CORBA::Object_var object = orb->string_to_object(reference);
  benchmark::Put_var put = benchmark::Put::_narrow(object);
  const std::string data(bytes, 'x');
  std::vector<std::chrono::nanoseconds> trips(calls);
  for (auto& trip : trips) {
    const auto began = std::chrono::steady_clock::now();
    put->Port(1, 1, data.c_str());
    trip = std::chrono::steady_clock::now() - began;
  }
  std::sort(trips.begin(), trips.end());
  std::cout << trips.at(calls / 2).count() << std::endl;
}

int main(int count, char** words) try {
  const char* options[][2] = {{"endPoint", "giop:tcp:127.0.0.1:"}, {nullptr, nullptr}};
  CORBA::ORB_var orb = CORBA::ORB_init(count, words, "omniORB4", options);
  if (count == 5) {
    call(orb, words[2], std::stoul(words[3]), std::stoul(words[4]));
  } else {
    serve(orb);
  }
  orb->destroy();
} catch (const CORBA::Exception& exception) {
  std::cerr << exception._name() << std::endl;
  return 1;
}
