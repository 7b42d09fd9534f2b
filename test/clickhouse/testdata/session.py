"""Runs each line of the input as a query in chdb, and answers it with one line of JSON."""
import json
import sys

from chdb import session

db = session.Session(f"{sys.argv[1]}?config-file={sys.argv[2]}")
for query in sys.stdin:
    try:
        answer = {"Rows": db.query(query, "TSV").bytes().decode().strip()}
    except RuntimeError as error:
        answer = {"Error": str(error)}
    print(json.dumps(answer), flush=True)
