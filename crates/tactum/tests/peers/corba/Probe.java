import java.util.Arrays;
import java.util.Properties;
import java.util.stream.IntStream;
import org.omg.CORBA.Any;
import org.omg.CORBA.BAD_PARAM;
import org.omg.CORBA.CompletionStatus;
import org.omg.CORBA.DoubleHolder;
import org.omg.CORBA.NO_RESOURCES;
import org.omg.CORBA.ORB;
import org.omg.CORBA.StringHolder;
import org.omg.PortableServer.POA;
import org.omg.PortableServer.POAHelper;
import probe.*;

/**
 * probe::Echo on JacORB. `serve` prints its IOR and serves until its input closes. `call` checks
 * every operation on three references, which are for GIOP 1.0, 1.1 and 1.2.
 */
public class Probe extends EchoPOA {
  private volatile int stored;

  public int gain() { return stored; }
  public void gain(int value) { stored = value; }
  public Sample copy(Sample v) { return v; }
  public Value choice(Value v) { return v; }
  public String text(String v) { return v; }
  public byte[] bulk(byte[] v) { return v; }
  public Echo self() { return _this(); }
  public void note(int v) { stored = v; }
  public void nothing() {}
  public void refuse() throws Refused { throw new Refused(42, "interlock"); }
  public void fail() { throw new NO_RESOURCES(7, CompletionStatus.COMPLETED_MAYBE); }

  public Any boxed(Any v) {
    check(!v.type().equivalent(SampleHelper.type()) || SampleHelper.extract(v).g[1][0] == 4);
    return v;
  }

  public int mix(byte a, DoubleHolder b, StringHolder c) {
    b.value *= 2;
    c.value = "out";
    return a;
  }

  public double[] reals(double[] v, byte after) {
    check(after == 9);
    return v;
  }

  public String wide(char c, String v) {
    check(c == '€');
    return v;
  }

  static void check(boolean holds) {
    if (!holds) throw new BAD_PARAM("a value is wrong");
  }

  static void checkValues(ORB orb, Echo echo) {
    short[][] grid = {{1, 2, 3}, {4, 5, 6}};
    Sample sample = new Sample((byte) 1, 1.5, true, (short) -2, 'c', 0x0102030405060708L, 0.25f,
        "axis", Mode.FAULT, grid, 0xdeadbeef);
    Any any = orb.create_any();
    SampleHelper.insert(any, sample);
    for (Sample back : new Sample[] {echo.copy(sample), SampleHelper.extract(echo.boxed(any))}) {
      check(back.o == 1 && back.d == 1.5 && back.b && back.s == -2 && back.c == 'c');
      check(back.ll == sample.ll && back.f == 0.25 && back.name.equals("axis"));
      check(back.m == Mode.FAULT && Arrays.deepEquals(back.g, grid) && back.ul == 0xdeadbeef);
    }
    Value value = new Value();
    value.t((short) 3, "hi");
    check(echo.choice(value).discriminator() == 3 && echo.choice(value).t().equals("hi"));
    value.x(2.5);
    ValueHelper.insert(any, value);
    check(ValueHelper.extract(echo.boxed(any)).x() == 2.5);
    NodeHelper.insert(any, new Node(1, new Node[] {new Node(2, new Node[0])}));
    check(NodeHelper.extract(echo.boxed(any)).kids[0].id == 2);
    DoubleHolder b = new DoubleHolder(1.5);
    StringHolder c = new StringHolder();
    check(echo.mix((byte) 5, b, c) == 5 && b.value == 3 && c.value.equals("out"));
    double[] reals = IntStream.range(0, 1500).asDoubleStream().toArray();
    check(Arrays.equals(echo.reals(reals, (byte) 9), reals));
    check(echo.reals(new double[0], (byte) 9).length == 0);
    byte[] bytes = "bytes".repeat(4000).getBytes();
    check(Arrays.equals(echo.bulk(bytes), bytes) && echo.text("café").equals("café"));
  }

  static void checkAll(ORB orb, Echo echo, int minor) {
    echo.nothing();
    check(!echo._non_existent() && !echo._is_a("IDL:example.org/Other:1.0"));
    echo.gain(7);
    check(echo.self().gain() == 7);
    checkValues(orb, echo);
    check(minor == 0 || echo.wide('€', "A€").equals("A€"));
    echo.note(3);
    while (echo.gain() != 3) Thread.yield();
    try {
      echo.refuse();
      check(false);
    } catch (Refused refused) {
      check(refused.code == 42 && refused.why.equals("interlock"));
    }
    try {
      echo.fail();
      check(false);
    } catch (NO_RESOURCES failure) {
      check(failure.minor == 7 && failure.completed == CompletionStatus.COMPLETED_MAYBE);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Properties settings = new Properties();
    settings.put("org.omg.CORBA.ORBClass", "org.jacorb.orb.ORB");
    settings.put("org.omg.CORBA.ORBSingletonClass", "org.jacorb.orb.ORBSingleton");
    settings.put("OAIAddr", "127.0.0.1");
    settings.put("jacorb.native_char_codeset", "UTF8");
    settings.put("jacorb.connection.client.pending_reply_timeout", "60000");
    System.getProperties().putAll(settings);
    ORB orb = ORB.init(new String[0], settings);
    if (arguments[0].equals("call")) {
      for (int minor = 0; minor < 3; minor++) {
        checkAll(orb, EchoHelper.narrow(orb.string_to_object(arguments[1 + minor])), minor);
      }
    } else {
      POA adapter = POAHelper.narrow(orb.resolve_initial_references("RootPOA"));
      adapter.the_POAManager().activate();
      System.out.println(orb.object_to_string(adapter.servant_to_reference(new Probe())));
      System.in.read();
    }
    System.exit(0);
  }
}
