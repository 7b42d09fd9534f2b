import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** A connection carries one line of words, and one answer that begins with "ok" or "failed". */
final class Lines {
    interface Handler {
        List<String> answer(String command, List<String> arguments) throws Exception;
    }

    private Lines() {}

    /** Answers on this process's port for ever. */
    static void serve(Handler handler) throws IOException {
        try (ServerSocket listener = new ServerSocket(Site.PORT, 0, InetAddress.getByName(Site.HOST))) {
            while (true) {
                Socket socket = listener.accept();
                new Thread(() -> answer(socket, handler)).start();
            }
        }
    }

    /** Sends a command about a dataset to a member, and returns the words after its "ok". */
    static List<String> ask(int port, String command, String dataset, List<String> records) throws IOException {
        try (Socket socket = new Socket(Site.HOST, port)) {
            send(socket, command + " " + dataset + " " + String.join(" ", records));
            List<String> words = receive(socket);
            if (!words.remove(0).equals("ok")) {
                throw new IOException("member " + port + ": " + String.join(" ", words));
            }
            return words;
        }
    }

    private static void answer(Socket socket, Handler handler) {
        try (socket) {
            List<String> words = receive(socket);
            String command = words.remove(0);
            try {
                send(socket, "ok " + String.join(" ", handler.answer(command, words)));
            } catch (Exception e) {
                send(socket, "failed " + e.toString().replace('\n', ' '));
            }
        } catch (IOException e) {
            e.printStackTrace();
        }
    }

    private static void send(Socket socket, String line) throws IOException {
        socket.getOutputStream().write((line + "\n").getBytes(StandardCharsets.UTF_8));
    }

    private static List<String> receive(Socket socket) throws IOException {
        String line = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8)).readLine();
        if (line == null) {
            throw new IOException("the other side hung up");
        }
        return new ArrayList<>(List.of(line.split(" ")));
    }
}
