package suites;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Finds the published tests. A test is a method, with all its parameters, and its name is "class#method". */
final class Catalog {
    private Catalog() {}

    /** Returns the names of all classes in the class path's jars of the classifier "tests". */
    static List<String> classes() throws IOException {
        List<String> names = new ArrayList<>();
        for (String path : System.getProperty("java.class.path").split(File.pathSeparator)) {
            if (!path.endsWith("-tests.jar")) {
                continue;
            }
            try (JarFile jar = new JarFile(path)) {
                jar.stream()
                        .map(JarEntry::getName)
                        .filter(name -> name.endsWith(".class"))
                        .forEach(name -> names.add(name.replaceFirst("\\.class$", "").replace('/', '.')));
            }
        }
        return names;
    }

    /** Writes the tests that JUnit finds in the classes, one to a line. */
    static void write(List<String> classes, Path file) throws IOException {
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request();
        classes.forEach(name -> request.selectors(DiscoverySelectors.selectClass(name)));
        TestPlan plan = LauncherFactory.create().discover(request.build());
        Set<String> tests = new TreeSet<>();
        for (TestIdentifier root : plan.getRoots()) {
            plan.getDescendants(root).forEach(node -> name(node.getSource()).ifPresent(tests::add));
        }
        Files.write(file, tests);
    }

    static Optional<String> name(Optional<TestSource> source) {
        return source.filter(MethodSource.class::isInstance)
                .map(MethodSource.class::cast)
                .map(method -> method.getClassName() + "#" + method.getMethodName());
    }
}
