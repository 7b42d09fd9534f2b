package suites;

import java.io.IOException;
import java.io.PrintStream;
import java.util.List;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs some tests of one class. The arguments are a file for the results, the class, and the tests. Each run of a
 * test adds a line of its name, its verdict and a detail, with tabs between them.
 */
public final class Runner implements TestExecutionListener {
    private final PrintStream results;

    private Runner(PrintStream results) {
        this.results = results;
    }

    public static void main(String[] args) throws IOException {
        new Thread(Runner::haltWithParent).start();
        List<String> wanted = List.of(args).subList(2, args.length);
        PostDiscoveryFilter filter = node ->
                FilterResult.includedIf(Catalog.name(node.getSource()).map(wanted::contains).orElse(true));
        try (PrintStream results = new PrintStream(args[0])) {
            LauncherFactory.create().execute(
                    LauncherDiscoveryRequestBuilder.request()
                            .selectors(DiscoverySelectors.selectClass(args[1]))
                            .filters(filter)
                            .build(),
                    new Runner(results));
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        // Tests leave threads behind, which would keep the JVM alive.
        Runtime.getRuntime().halt(0);
    }

    /** The input is a pipe from the Go test, which the kernel closes however that ends. */
    private static void haltWithParent() {
        try {
            System.in.readAllBytes();
        } catch (IOException failure) {
            failure.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    @Override
    public void executionStarted(TestIdentifier node) {
        if (node.isTest()) {
            System.err.println("=== " + node.getUniqueId());
            Witness.beginTest();
        }
    }

    @Override
    public void executionSkipped(TestIdentifier node, String reason) {
        report(node, "disabled", reason);
    }

    @Override
    public void executionFinished(TestIdentifier node, TestExecutionResult result) {
        result.getThrowable().ifPresent(Throwable::printStackTrace);
        String thrown = result.getThrowable().map(Throwable::toString).orElse("");
        if (node.isTest() && Witness.objection() != null) {
            report(node, "failed", Witness.objection());
        } else if (result.getStatus() == TestExecutionResult.Status.FAILED) {
            report(node, "failed", thrown);
        } else if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
            report(node, "disabled", thrown);
        } else if (node.isTest()) {
            report(node, Witness.talked() ? "passed" : "serverless", "");
        }
    }

    /** What befalls the whole class is reported under the name "*". */
    private void report(TestIdentifier node, String verdict, String detail) {
        String name = Catalog.name(node.getSource()).orElse("*");
        results.println(name + "\t" + verdict + "\t" + detail.replaceAll("\\s+", " "));
        results.flush();
    }
}
