apiVersion: v1
kind: PersistentVolume
metadata:
  name: volume-1
spec:
  accessModes: [ReadWriteOnce]
  capacity: { storage: 2Gi }
  hostPath: { path: /var/lib/volume-1 }
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: volume-2
spec:
  accessModes: [ReadWriteOnce]
  capacity: { storage: 2Gi }
  hostPath: { path: /var/lib/volume-2 }
