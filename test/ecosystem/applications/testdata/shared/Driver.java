import java.util.List;

/**
 * The work that the test asks of each application. A dataset is its topic, table or the like, and
 * a record is a random word. The test repeats a command that throws, and may send two at once.
 */
abstract class Driver implements Lines.Handler {
    /** Makes a new dataset. */
    abstract void create(String dataset) throws Exception;

    /** Returns once the application has acknowledged all the records. */
    abstract void write(String dataset, List<String> records) throws Exception;

    /** Returns every record of the dataset, in any order. */
    abstract List<String> read(String dataset) throws Exception;

    /** Returns the port of the member that holds a role. Some roles are held for one dataset. */
    abstract int holder(String role, String dataset) throws Exception;

    /** Throws unless all members have joined, and each dataset has all its replicas. */
    abstract void requireSettled(List<String> datasets) throws Exception;

    @Override
    public List<String> answer(String command, List<String> arguments) throws Exception {
        switch (command) {
            case "ping" -> {}
            case "create" -> create(arguments.get(0));
            case "write" -> write(arguments.get(0), arguments.subList(1, arguments.size()));
            case "settled" -> requireSettled(arguments);
            case "read" -> {
                return read(arguments.get(0));
            }
            case "holder" -> {
                return List.of(String.valueOf(holder(arguments.get(0), arguments.get(1))));
            }
            default -> throw new IllegalArgumentException("no such command: " + command);
        }
        return List.of();
    }

    static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new IllegalStateException(otherwise);
        }
    }
}
