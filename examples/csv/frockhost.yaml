# A TypeScript package, with its tests. From the root of the checkout:
#
#   frockhost -f examples/csv/frockhost.yaml lock
#   frockhost -f examples/csv/frockhost.yaml verify
version: 1

packages:
  - source: ../plugins/csv
    grants:
      workspace: [{path: ./data, access: read}]

checks:
  - call: query_csv
    args: {path: sales.csv, where: {region: north}, sum: amount}
    expect: {contains: '"count":2,"sum":0.3,'}
  - call: query_csv
    args: {path: sales.csv, where: {region: south}}
    expect: {contains: '[["south","The \"Corner\"\nShop","40"]]'}
  - call: query_csv
    args: {path: prices.csv}
    expect: {contains: '[["tea","3"],["cake","n/a"]]'}
  - call: query_csv
    args: {path: prices.csv, sum: price}
    expect: {errorKind: recoverable, contains: 'cannot add "n/a"'}
  - call: query_csv
    args: {path: sales.csv, groupBy: town}
    expect: {errorKind: recoverable, contains: "region, customer, amount"}
