import io.delta.kernel.*;
import io.delta.kernel.data.*;
import io.delta.kernel.defaults.engine.DefaultEngine;
import io.delta.kernel.defaults.internal.json.JsonUtils;
import io.delta.kernel.engine.*;
import io.delta.kernel.internal.InternalScanFileUtils;
import io.delta.kernel.internal.data.ScanStateRow;
import io.delta.kernel.internal.util.*;
import io.delta.kernel.types.*;
import io.delta.kernel.unitycatalog.*;
import io.delta.kernel.utils.*;
import io.delta.storage.commit.uccommitcoordinator.UCDeltaTokenBasedRestClient;
import java.util.*;
import org.apache.hadoop.conf.Configuration;

/**
 * Delta's Java kernel, as a client of the Unity Catalog at a URL. Each line of input is
 * "VERB NAME ID LOCATION [ROW]", where the ID of an external table is "-", and is answered by a line of JSON.
 */
public class Kernel {
  static final Engine engine = DefaultEngine.create(new Configuration());

  public static void main(String[] args) throws Exception {
    Map<String, String> settings = Map.of("uri", args[0], "token", "unused");
    var unity = new UCCatalogManagedClient(new UCDeltaTokenBasedRestClient(settings, Configuration::new));
    for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
      String[] words = input.nextLine().split(" ", 5);
      String[] levels = words[1].split("\\.");
      var name = new UCTableIdentifier(levels[0], levels[1], levels[2]);
      Snapshot snapshot = words[2].equals("-")
          ? TableManager.loadSnapshot(words[3]).build(engine)
          : unity.loadSnapshot(engine, words[2], words[3], name, Optional.empty(), Optional.empty());
      System.out.println(words[0].equals("read") ? read(snapshot) : append(snapshot, words[4]));
    }
  }

  static List<String> read(Snapshot snapshot) throws Exception {
    Scan scan = snapshot.getScanBuilder().build();
    Row state = scan.getScanState(engine);
    StructType stored = ScanStateRow.getPhysicalDataReadSchema(state);
    List<String> rows = new ArrayList<>();
    for (var files = scan.getScanFiles(engine); files.hasNext(); ) {
      for (Row file : files.next().getRows().toInMemoryList()) {
        var status = Utils.singletonCloseableIterator(InternalScanFileUtils.getAddFileStatus(file));
        var batches = engine.getParquetHandler().readParquetFiles(status, stored, Optional.empty());
        var live = Scan.transformPhysicalData(engine, state, file, batches.map(FileReadResult::getData));
        live.forEachRemaining(batch -> batch.getRows().forEachRemaining(row -> rows.add(JsonUtils.rowToJson(row))));
      }
    }
    return rows;
  }

  /** Returns the new version, which it leaves unpublished. */
  static long append(Snapshot snapshot, String row) throws Exception {
    Transaction txn = snapshot.buildUpdateTableTransaction("kernel", Operation.WRITE).build(engine);
    Row state = txn.getTransactionState(engine);
    ColumnVector text = VectorUtils.buildColumnVector(List.of(row), StringType.STRING);
    ColumnarBatch batch = engine.getJsonHandler().parseJson(text, snapshot.getSchema(), Optional.empty());
    var logical = Utils.singletonCloseableIterator(new FilteredColumnarBatch(batch, Optional.empty()));
    var physical = Transaction.transformLogicalData(engine, state, logical, Map.of());
    DataWriteContext context = Transaction.getWriteContext(engine, state, Map.of());
    var files = engine.getParquetHandler()
        .writeParquetFiles(context.getTargetDirectory(), physical, context.getStatisticsColumns());
    var actions = Transaction.generateAppendActions(engine, state, files, context);
    return txn.commit(engine, CloseableIterable.inMemoryIterable(actions)).getVersion();
  }
}
