import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** Where the test runs this process. A member is known by its port. */
final class Site {
    static final String HOST = "127.0.0.1";
    static final String ZOOKEEPER = System.getProperty("site.zookeeper");
    static final int SESSION_MILLIS = Integer.getInteger("site.sessionMillis");
    static final int PORT = Integer.getInteger("site.port");
    static final List<Integer> MEMBERS =
            Arrays.stream(System.getProperty("site.members").split(",")).map(Integer::valueOf).toList();
    /** This directory is the process's own, and keeps its files across a restart. */
    static final Path DIR = Path.of("").toAbsolutePath();
    /** This directory is the same for all members. */
    static final Path SHARED_DIR = Path.of(System.getProperty("site.sharedDir"));

    private Site() {}

    /** Writes a properties file for a server's own main method, and returns its path. */
    static String configFile(Map<String, Object> settings) throws IOException {
        Properties properties = new Properties();
        settings.forEach((key, value) -> properties.setProperty(key, value.toString()));
        Path file = DIR.resolve("server.properties");
        try (Writer out = Files.newBufferedWriter(file)) {
            properties.store(out, null);
        }
        return file.toString();
    }
}
