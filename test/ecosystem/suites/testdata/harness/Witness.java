package suites;

import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Notes what the current test talked to. The state is static because the calls come from classes that
 * {@link Patcher} changed, which hold no reference to the harness.
 */
public final class Witness {
    private static final Set<Integer> serverPorts = ConcurrentHashMap.newKeySet();
    private static volatile boolean talked;
    private static volatile String objection;

    private Witness() {}

    static void beginTest() {
        talked = false;
        objection = null;
    }

    /** Reports whether a client of the test reached a server process. */
    static boolean talked() {
        return talked;
    }

    /** Returns why the test says nothing about the server process, or null. */
    static String objection() {
        return objection;
    }

    static void serverListensOn(int port) {
        serverPorts.add(port);
    }

    public static void clientConnected(SocketAddress server) {
        if (server instanceof InetSocketAddress address && serverPorts.contains(address.getPort())) {
            talked = true;
        }
    }

    /** The fixtures send words to learn whether a server is up, which is no part of a test. */
    public static void wordSent(int port) {
        boolean byFixture = StackWalker.getInstance()
                .walk(frames -> frames.anyMatch(frame -> frame.getMethodName().startsWith("waitForServer")));
        if (!byFixture && serverPorts.contains(port)) {
            talked = true;
        }
    }

    public static Error javaServer() {
        return object("starts a Java server by itself");
    }

    /** Fails the current test, even if it catches the error that this returns. */
    public static Error object(String reason) {
        if (objection == null) {
            objection = reason;
        }
        return new Error(reason);
    }
}
