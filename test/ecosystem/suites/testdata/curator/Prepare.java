package suites;

import java.nio.file.Path;

/** Writes the patched classes to the directory in the first argument, and all of Curator's tests to the second. */
public final class Prepare {
    private Prepare() {}

    public static void main(String[] args) throws Exception {
        Catalog.write(Catalog.classes(), Path.of(args[1]));
        Patcher patcher = new Patcher();
        patcher.addWitness();
        patcher.write(args[0]);
    }
}
