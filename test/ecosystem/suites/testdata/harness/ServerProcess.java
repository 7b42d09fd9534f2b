package suites;

import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A server in a process of its own, which gets the switches that a server inside this JVM would see. */
public final class ServerProcess {
    private static final Pattern SWITCH = Pattern.compile(
            "(zookeeper|jute|znode|readonlymode)\\..*|java\\.security\\.(auth\\.login\\.config|krb5\\..*)");
    private static final Pattern STOCK_FACTORY =
            Pattern.compile("org\\.apache\\.zookeeper\\.server\\.(NIO|Netty)ServerCnxnFactory");
    /** Apache's AuthTest installs this class for all its tests. The one that needs it is excluded. */
    private static final String UNUSED_PROVIDER = "org.apache.zookeeper.test.InvalidAuthProvider";
    private static final Pattern MODE = Pattern.compile("Mode: (\\S+)");
    private static final Duration PATIENCE = Duration.ofMinutes(1);

    private final Process process;
    private final InetSocketAddress address;

    private ServerProcess(Process process, InetSocketAddress address) {
        this.process = process;
        this.address = address;
    }

    /** Starts a server with the given zoo.cfg, and waits until it listens on its client address. */
    public static ServerProcess start(Properties config, InetSocketAddress address) throws IOException {
        String factory = System.getProperty("zookeeper.serverCnxnFactory");
        if (factory != null && !STOCK_FACTORY.matcher(factory).matches()) {
            throw Witness.object("plugs " + factory + " into the Java server");
        }
        config.setProperty("admin.enableServer", "false");
        Path file = Files.createTempDirectory("server").resolve("zoo.cfg");
        try (OutputStream out = Files.newOutputStream(file)) {
            config.store(out, null);
        }
        ProcessBuilder builder = new ProcessBuilder(command(file))
                .redirectOutput(ProcessBuilder.Redirect.INHERIT)
                .redirectError(ProcessBuilder.Redirect.INHERIT);
        ServerProcess server = new ServerProcess(builder.start(), address);
        server.awaitListening();
        Witness.serverListensOn(address.getPort());
        return server;
    }

    /** Returns port, or a free one in place of 0, since a process cannot tell which one it was given. */
    public static int fixedPort(int port) throws IOException {
        if (port != 0) {
            return port;
        }
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    /** The Go test gives the command a word to a line, with marks for the parts that only this side knows. */
    private static List<String> command(Path config) {
        List<String> words = new ArrayList<>();
        for (String word : System.getenv("SUITES_SERVER").split("\n")) {
            switch (word) {
                case "{switches}" -> System.getProperties().stringPropertyNames().stream()
                        .filter(SWITCH.asMatchPredicate())
                        .filter(name -> !System.getProperty(name).equals(UNUSED_PROVIDER))
                        .forEach(name -> words.add("-D" + name + "=" + System.getProperty(name)));
                case "{config}" -> words.add(config.toString());
                default -> words.add(word);
            }
        }
        return words;
    }

    private void awaitListening() throws IOException {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (true) {
            try {
                connect().close();
                return;
            } catch (IOException refused) {
                if (endsWithin(Duration.ofMillis(10))) {
                    throw new IOException("the server ended with code " + process.exitValue());
                }
                if (Instant.now().isAfter(deadline)) {
                    kill();
                    throw refused;
                }
            }
        }
    }

    private Socket connect() throws IOException {
        InetAddress host = address.getAddress();
        return new Socket(host.isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : host, address.getPort());
    }

    /** Returns the role that the server reports, such as "leader", or "" if it does not serve. */
    public String mode() {
        Matcher mode = MODE.matcher(ask("srvr"));
        return mode.find() ? mode.group(1) : "";
    }

    /** Returns the answer to a four-letter word, or "" if the server is down. */
    public String ask(String word) {
        try (Socket socket = connect()) {
            socket.setSoTimeout((int) PATIENCE.toMillis());
            socket.getOutputStream().write(word.getBytes(StandardCharsets.US_ASCII));
            return new String(socket.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException down) {
            return "";
        }
    }

    /** Asks the server to end, and waits for that. */
    public void stop() {
        process.destroy();
        if (!endsWithin(PATIENCE)) {
            kill();
            throw Witness.object("the server did not end on SIGTERM");
        }
    }

    public void kill() {
        process.destroyForcibly();
        awaitEnd();
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    public void awaitEnd() {
        process.onExit().join();
    }

    /** Tests stop servers from threads that they have interrupted, so this wait ignores interrupts. */
    private boolean endsWithin(Duration time) {
        CompletableFuture<Process> end = process.onExit();
        return end.completeOnTimeout(null, time.toMillis(), TimeUnit.MILLISECONDS).join() != null;
    }
}
