package suites;

import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Knows the shells: those objects of the Java server whose work a process does. The state is static because the
 * calls come from patched classes, which hold no reference to the harness.
 */
public final class Shells {
    private static final Pattern METRIC = Pattern.compile("^zk_(\\S+)\t(-?\\d+)$", Pattern.MULTILINE);
    private static final Map<Object, ServerProcess> processes = Collections.synchronizedMap(new IdentityHashMap<>());

    private Shells() {}

    static void add(Object shell, ServerProcess process) {
        processes.put(shell, process);
    }

    /** Returns the process behind an object, or null if it is no shell. */
    public static ServerProcess process(Object object) {
        return processes.get(object);
    }

    /** Stops the process behind an object, and reports whether there is one. */
    public static boolean stop(Object object) {
        ServerProcess process = process(object);
        if (process != null) {
            process.stop();
        }
        return process != null;
    }

    /** Returns the whole numbers in the only running server's mntr, in place of the metrics in this JVM. */
    public static Map<String, Object> metrics() {
        List<ServerProcess> running =
                List.copyOf(processes.values()).stream().filter(ServerProcess::isAlive).distinct().toList();
        if (running.size() != 1) {
            throw reachedInto("the metrics that all servers in a JVM share");
        }
        Map<String, Object> metrics = new HashMap<>();
        METRIC.matcher(running.get(0).ask("mntr"))
                .results()
                .forEach(line -> metrics.put(line.group(1), Long.valueOf(line.group(2))));
        return metrics;
    }

    public static void guard(Object object, String method) {
        if (process(object) != null) {
            throw reachedInto(method);
        }
    }

    static Error reachedInto(String method) {
        return Witness.object("reaches into the Java server: " + method);
    }
}
