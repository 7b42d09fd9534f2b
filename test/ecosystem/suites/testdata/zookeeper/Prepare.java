package suites;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javassist.ClassPool;
import javassist.CtClass;
import javassist.NotFoundException;

/** Writes the patched classes to the directory in the first argument, and the chosen tests to the second. */
public final class Prepare {
    private static final String TEST = "org.apache.zookeeper.test.";

    private Prepare() {}

    public static void main(String[] args) throws Exception {
        List<String> published = Catalog.classes();
        List<String> chosen = new ArrayList<>();
        for (String name : published) {
            if (name.endsWith("Test") && isChosen(ClassPool.getDefault().get(name), published)) {
                chosen.add(name);
            }
        }
        Catalog.write(chosen, Path.of(args[1]));

        Patcher patcher = new Patcher();
        patcher.addWitness();
        new ServerPatches(patcher).apply();
        new FixturePatches(patcher).apply(published);
        patcher.write(args[0]);
    }

    /**
     * Chooses the classes that get their servers in a way that the stand-ins cover. They extend ClientBase, or use
     * QuorumBase or QuorumUtil, or are in the package of those fixtures and use both a ServerCnxnFactory and the
     * client. Those that extend QuorumPeerTestBase are left out, since it runs subclasses of the Java main class.
     */
    private static boolean isChosen(CtClass test, Collection<String> published) throws NotFoundException {
        Set<String> lineage = new HashSet<>();
        Set<String> used = new HashSet<>();
        for (CtClass type = test; published.contains(type.getName()); type = type.getSuperclass()) {
            lineage.add(type.getName());
            used.addAll(type.getRefClasses());
        }
        if (lineage.contains(Patcher.SERVER + "quorum.QuorumPeerTestBase")) {
            return false;
        }
        boolean startsItsOwn = test.getName().startsWith(TEST)
                && used.containsAll(List.of(Patcher.SERVER + "ServerCnxnFactory", "org.apache.zookeeper.ZooKeeper"));
        return lineage.contains(TEST + "ClientBase")
                || used.contains(TEST + "QuorumBase")
                || used.contains(TEST + "QuorumUtil")
                || startsItsOwn;
    }
}
