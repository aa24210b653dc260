// A small pipeline as an engineer would write it, with comments, a substitution and a template.

import type { Lake } from './lake';

export const HARBOUR = `# Calls at the harbour.
slow = "knots < 12"   # Agreed with the pilots.
usual { type = DeltaLakeTableDataObject, saveMode = Overwrite }

dataObjects {
  arrivals { type = CsvFileDataObject, zone = landing, path = arrivals, schema = "ship string, knots double" }

  // Only those that kept to the limit.
  calls = \${usual} {
    zone = adjusted
    constraints = [{ name = moving, expression = "knots > 0" }]
  }

  speeds {
    type = DeltaLakeTableDataObject
    zone = application
  }
}

actions {
  keep-slow {
    type = CopyAction, inputId = arrivals, outputId = calls
    transformers = [{ type = FilterTransformer, filterClause = \${slow} }]
    metadata.feed = harbour
  }

  average {
    type = CopyAction
    inputId = calls
    outputId = speeds
    transformer.sqlCode = """
      select ship, avg(knots) * 1.852 kmh
      from calls
      group by ship
    """
    metadata.feed = harbour
  }
}
`;

export const HARBOUR_FILE = 'config/harbour.conf';

export async function buildHarbour(lake: Lake, arrivals = 'Alma,10\nAlma,8\nBirte,15\nCarla,5\n'): Promise<void> {
  await lake.write('arrivals/a.csv', `ship,knots\n${arrivals}`);
  await lake.write(HARBOUR_FILE, HARBOUR);
}
