import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** Runs Unity Catalog on a port of the loopback address, for which it has no setting. */
public class Unity {
  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[0]);
    UnityCatalogServer unity = UnityCatalogServer.builder().port(port).build();
    Server server = (Server) field(UnityCatalogServer.class, "server").get(unity);
    InetSocketAddress loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    for (ServerPort listener : server.config().ports()) {
      field(ServerPort.class, "localAddress").set(listener, loopback);
    }
    unity.start();
    server.blockUntilShutdown();
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
