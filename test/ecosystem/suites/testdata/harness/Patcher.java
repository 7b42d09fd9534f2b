package suites;

import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.Set;
import javassist.CannotCompileException;
import javassist.ClassPool;
import javassist.CtClass;
import javassist.CtMethod;
import javassist.NotFoundException;

/** Writes changed copies of published classes, for a directory that comes first on the class path. */
final class Patcher {
    static final String SERVER = "org.apache.zookeeper.server.";
    static final String REFUSE_SERVER = "throw suites.Witness.javaServer();";

    private final ClassPool pool = ClassPool.getDefault();
    private final Set<CtClass> opened = new LinkedHashSet<>();

    /** Returns a class whose changes {@link #write} will save. */
    CtClass open(String name) throws NotFoundException {
        CtClass type = pool.get(name);
        opened.add(type);
        return type;
    }

    /** Returns the one overload of a method that has the most parameters, which the others call. */
    CtMethod method(String className, String name) throws NotFoundException {
        CtMethod longest = open(className).getDeclaredMethod(name);
        for (CtMethod overload : open(className).getDeclaredMethods(name)) {
            if (overload.getParameterTypes().length > longest.getParameterTypes().length) {
                longest = overload;
            }
        }
        return longest;
    }

    /** Makes clients report to the {@link Witness}, and makes it impossible to run a server in this JVM. */
    void addWitness() throws NotFoundException, CannotCompileException {
        method("org.apache.zookeeper.ClientCnxn$SendThread", "primeConnection")
                .insertBefore("suites.Witness.clientConnected(clientCnxnSocket.getRemoteSocketAddress());");
        method("org.apache.zookeeper.client.FourLetterWordMain", "send4LetterWord")
                .insertAfter("suites.Witness.wordSent($2);");

        method(SERVER + "ZooKeeperServer", "startup").setBody(REFUSE_SERVER);
        method(SERVER + "NIOServerCnxnFactory", "configure").setBody(REFUSE_SERVER);
        method(SERVER + "NettyServerCnxnFactory", "configure").setBody(REFUSE_SERVER);
    }

    void write(String directory) throws CannotCompileException, IOException {
        for (CtClass type : opened) {
            if (type.isModified()) {
                type.writeFile(directory);
            }
        }
    }
}
