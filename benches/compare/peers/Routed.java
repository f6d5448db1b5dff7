import java.io.BufferedReader;
import java.io.FileReader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.nfa.aftermatch.AfterMatchSkipStrategy;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.util.Collector;

/** Counts the matches of seq(S, M, R) in a file of the sensor workload, and writes none of them. */
public class Routed {
    static final long LATENESS_MS = 1000;
    static final int ROWS_PER_WATERMARK = 1000;

    /** The job runs in this JVM, and CEP functions may not have accumulators. */
    static final AtomicLong MATCHES = new AtomicLong();

    /** The sum of each match's start times its end, to show that they are the same matches. */
    static final AtomicLong INTERVALS = new AtomicLong();

    /** A POJO, so that Flink uses its own serialiser and not Kryo. */
    public static class Row {
        public long time;
        public char event;
        public String sensor;
        public String object;
    }

    static class Rows implements SourceFunction<Row> {
        private final String path;

        Rows(String path) {
            this.path = path;
        }

        @Override
        public void run(SourceContext<Row> context) throws Exception {
            try (BufferedReader lines = new BufferedReader(new FileReader(path), 1 << 16)) {
                lines.readLine();
                long latest = 0;
                long count = 0;
                for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                    String[] cells = line.split(",");
                    Row row = new Row();
                    row.time = Long.parseLong(cells[0]);
                    row.event = cells[1].charAt(0);
                    row.sensor = cells[2];
                    row.object = cells[3];
                    latest = Math.max(latest, row.time);
                    context.collectWithTimestamp(row, row.time);
                    if (++count % ROWS_PER_WATERMARK == 0) {
                        context.emitWatermark(new Watermark(latest - LATENESS_MS - 1));
                    }
                }
            }
        }

        @Override
        public void cancel() {}
    }

    static class Key implements KeySelector<Row, String> {
        @Override
        public String getKey(Row row) {
            return row.sensor + "," + row.object;
        }
    }

    static class Count extends PatternProcessFunction<Row, Long> {
        @Override
        public void processMatch(Map<String, List<Row>> match, Context context, Collector<Long> out) {
            MATCHES.incrementAndGet();
            INTERVALS.addAndGet(match.get("S").get(0).time * match.get("R").get(0).time);
        }
    }

    static SimpleCondition<Row> is(char event) {
        return SimpleCondition.of(row -> row.event == event);
    }

    public static void main(String[] arguments) throws Exception {
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1);
        flink.getConfig().enableObjectReuse();
        Pattern<Row, Row> routed =
                Pattern.<Row>begin("S", AfterMatchSkipStrategy.noSkip())
                        .where(is('S'))
                        .followedBy("M")
                        .where(is('M'))
                        .followedBy("R")
                        .where(is('R'))
                        .within(Duration.ofSeconds(5));
        CEP.pattern(flink.addSource(new Rows(arguments[0])).keyBy(new Key()), routed)
                .inEventTime()
                .process(new Count())
                .sinkTo(new DiscardingSink<>());
        flink.execute();
        System.out.println(MATCHES.get() + " " + Long.toUnsignedString(INTERVALS.get()));
    }
}
