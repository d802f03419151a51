"""Works out, from FleetDemands, how many requests wait for a server now and how many are about to come.

Every driver turns a FleetDemand into a `report.Report`, and gives it to the Scaler, whose `ledger.Ledger` adds the
reports up. The result is an `outlook.Outlook`, in the autoscaler's `unit`.
"""
