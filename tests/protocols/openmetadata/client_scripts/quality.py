"""The client's calls about tests, on the table `wh.db.public.orders`."""

from metadata.generated.schema.api.tests.createLogicalTestCases import CreateLogicalTestCases
from metadata.generated.schema.api.tests.createTestSuite import CreateTestSuiteRequest
from metadata.generated.schema.tests.basic import TestCaseResult
from metadata.generated.schema.tests.testCase import TestCase, TestCaseParameterValue
from session import connect

TABLE = "wh.db.public.orders"
client = connect()

client.get_or_create_test_definition("filled", "Never null.", "COLUMN", ["Soda"])
assert client.get_or_create_test_definition("filled").entityType.value == "COLUMN"
first, second = (
    client.get_or_create_test_case(
        f"{TABLE}.{column}.filled", f"<#E::table::{TABLE}::columns::{column}>", "filled"
    )
    for column in ("id", "email")
)
assert second.fullyQualifiedName.root == f"{TABLE}.email.filled" and first.id != second.id
values = [TestCaseParameterValue(name="share", value="0.9")]
assert client.patch_test_case_definition(first, first.entityLink.root, values).parameterValues

for time, status in ((2000, "Failed"), (1000, "Success"), (3000, "Failed")):
    result = TestCaseResult(timestamp=time, testCaseStatus=status, sampleData="jo@shop.test")
    client.add_test_case_results(result, second.fullyQualifiedName.root)
found = client.get_test_case_results(second.fullyQualifiedName.root, 1000, 2000)
assert [(each.timestamp.root, each.sampleData) for each in found] == [(2000, None), (1000, None)]
assert client.get_by_id(TestCase, second.id).testCaseResult.timestamp.root == 3000

request = CreateTestSuiteRequest(name=f"{TABLE}.testSuite", basicEntityReference=TABLE)
own = client.create_or_update_executable_test_suite(request)
assert own.id == first.testSuite.id == client.get_or_create_executable_test_suite(TABLE).id
assert len(client.get_executable_test_suite(TABLE).tests) == 2
nightly = client.get_or_create_test_suite("nightly")
for case in (first, second):
    client.add_logical_test_cases(
        CreateLogicalTestCases(testSuiteId=nightly.id, testCaseIds=[case.id])
    )
for suite in (own, nightly):
    listed = client.list_all_entities(TestCase, limit=1, params={"testSuiteId": suite.id.root})
    assert {each.id.root for each in listed} == {first.id.root, second.id.root}
client.delete_test_case(first.fullyQualifiedName.root, hard=True)
