"""Reads, writes and subscribes with the library that is named, before and after a restart."""

import queue
import sys

PATIENCE = 50
updates = queue.Queue()


def with_pyepics():
    import epics

    names = ("x", "wave", "story.$")
    channels = {name: epics.PV(name, connection_timeout=PATIENCE) for name in names}
    channels["x"].wait_for_connection(PATIENCE)
    channels["x"].add_callback(lambda value, **_: updates.put(value))

    def read(name):
        return channels[name].get(use_monitor=False, timeout=PATIENCE)

    def write(name, value):
        channels[name].wait_for_connection(PATIENCE)
        channels[name].put(value, wait=True, timeout=PATIENCE)

    return read, write, lambda: channels["x"].get_ctrlvars(PATIENCE)["units"]


def on_caproto_update(_, response):
    updates.put(response.data[0])


def with_caproto():
    from caproto.threading.client import Context

    names = ("x", "wave", "story.$")
    channels = dict(zip(names, Context(timeout=PATIENCE).get_pvs(*names)))
    channels["x"].subscribe().add_callback(on_caproto_update)

    def read(name):
        data = channels[name].read().data
        return data[0] if name == "x" else data

    def write(name, value):
        channels[name].write(value, wait=True)

    return read, write, lambda: channels["x"].read(data_type="control").metadata.units.decode()


def await_update(value):
    while updates.get(timeout=PATIENCE) != value:
        pass


read, write, units = {"pyepics": with_pyepics, "caproto": with_caproto}[sys.argv[1]]()
write("x", 2.5)
await_update(2.5)
assert read("x") == 2.5 and units() == "mm"
write("wave", list(range(20000)))
assert list(read("wave")) == list(range(20000))
story = [*b"A string of far more than forty characters, which needs the dollar", 0]
write("story.$", story)
assert list(read("story.$")) == story
print("ready for the restart", flush=True)
await_update(7.0)
write("x", 8.0)
await_update(8.0)
print("survived", flush=True)
sys.stdin.read()
