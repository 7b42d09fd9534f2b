import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Like Hadoop's own clients, this one finds the active member by asking each. */
public final class Client extends Driver {
    public static void main(String[] args) throws Exception {
        Lines.serve(new Client());
    }

    @Override
    void create(String dataset) throws IOException {
        Lines.ask(active(), "create", dataset, List.of());
    }

    @Override
    void write(String dataset, List<String> records) throws IOException {
        Lines.ask(active(), "write", dataset, records);
    }

    @Override
    List<String> read(String dataset) throws IOException {
        return Lines.ask(active(), "read", dataset, List.of());
    }

    @Override
    int holder(String role, String dataset) {
        return active();
    }

    @Override
    void requireSettled(List<String> datasets) {
        active();
        require(membersThatAre("standby").size() == Site.MEMBERS.size() - 1, "a standby is missing");
    }

    private static int active() {
        List<Integer> active = membersThatAre("active");
        require(active.size() == 1, "the active members are " + active);
        return active.get(0);
    }

    private static List<Integer> membersThatAre(String status) {
        List<Integer> found = new ArrayList<>();
        for (int member : Site.MEMBERS) {
            try {
                if (Lines.ask(member, "status", "", List.of()).contains(status)) {
                    found.add(member);
                }
            } catch (IOException e) {
                System.err.println("member " + member + " is down: " + e);
            }
        }
        return found;
    }
}
